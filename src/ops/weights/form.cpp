#include "ops/weights/form.hpp"

#include <algorithm>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "target/gpu_sizes.hpp"

namespace tw {
namespace {

const ops::FormatTraits& traits_of(WeightFormat format) {
  const auto* found = std::ranges::find(ops::kWeightFormats, format, &ops::FormatTraits::format);
  if (found == std::end(ops::kWeightFormats)) refuse("{} is no format of weights", static_cast<int>(format));
  return *found;
}

/// Kernels read it in words, which TMA fetches.
void require_words(const TensorView& tensor, int word_bytes, const std::string& name) {
  if (tensor.size() == 0) return;
  auto bits = reinterpret_cast<std::int64_t>(tensor.data());
  for (const std::int64_t stride : std::span(tensor.strides().begin(), tensor.strides().end() - 1))
    bits |= stride * size_of(tensor.dtype());
  if (ops::column_stride_of(tensor) != 1 || bits % word_bytes != 0)
    refuse("'{}' must have contiguous rows that start on {} bytes", name, word_bytes);
}

}  // namespace

std::string_view name_of(WeightFormat format) { return traits_of(format).name; }

WeightFormat parse_weight_format(std::string_view name) {
  for (const ops::FormatTraits& one : ops::kWeightFormats) {
    if (one.name == name) return one.format;
  }
  refuse("'format' is '{}', but must be one of {}", name,
         join(ops::kWeightFormats, [](auto& one) { return one.name; }));
}

namespace ops {

WeightForm WeightForm::usual(WeightFormat format, std::int64_t k, std::int64_t n) {
  const FormatTraits& traits = traits_of(format);
  return {format, k, n, traits.bits, traits.group, traits.scale_type};
}

DType WeightForm::scale_word() const { return unsigned_of_size(numbers_for_group() * size_of(scale_type)); }

Dims WeightForm::codes_shape(const Dims& batch) const {
  return with_matrix(batch, n, cdiv(k * bits, 8 * kVectorBytes) * kVectorBytes);
}

Dims WeightForm::scales_shape(const Dims& batch) const {
  return with_matrix(batch, cdiv(n, kColumnsTogether), cdiv(k, group) * kColumnsTogether * numbers_for_group());
}

Constants WeightForm::constants() const {
  return {{"CODE_BITS", bits},          {"SCALE_TYPE", scale_type},
          {"SCALE_WORD", scale_word()}, {"IS_E2M1", format == WeightFormat::Mxfp4},
          {"HAS_ZEROS", has_zeros()},   {"HAS_OFFSETS", has_offsets()}};
}

void check_packed(const Stream& stream, const PackedWeights& weights, std::string_view name) {
  if (weights.version != 1)
    refuse("'{}' was packed in version {}, which this release of Tilewright does not know", name, weights.version);
  const WeightForm form = WeightForm::of(weights);
  const bool is_e2m1 = form.format == WeightFormat::Mxfp4;
  const bool has_scale_type =
      is_e2m1 ? form.scale_type == u8 : form.scale_type == f16 || form.scale_type == bf16 || form.scale_type == f32;
  const bool has_group = is_power_of_two(form.group) && form.group >= kShortestGroup && form.group <= kLongestGroup;
  const bool has_sizes = std::min(form.k, form.n) >= 0 && std::max(form.k, form.n) <= INT32_MAX;
  if (!has_scale_type || !has_group || !has_sizes || (form.bits != 4 && (form.bits != 8 || is_e2m1))) {
    refuse("'{}' is no result of pack_weights: it is {} of {} x {}, with {} bits, groups of {} and scales of {}", name,
           name_of(form.format), form.k, form.n, form.bits, form.group, name_of(form.scale_type));
  }
  const auto check = [&](const TensorView& tensor, std::string_view member, DType type, const Dims& shape, int word) {
    const std::string whole = fmt::format("{}.{}", name, member);
    require_device(stream, tensor, whole);
    require_dtype(tensor, type, whole);
    require_shape(tensor, shape, whole);
    require_words(tensor, word, whole);
  };
  require_matrices(weights.codes, fmt::format("{}.codes", name));
  const Dims batch = batch_of(weights.codes.shape());
  check(weights.codes, "codes", u8, form.codes_shape(batch), kVectorBytes);
  check(weights.scales, "scales", form.scale_type, form.scales_shape(batch), size_of(form.scale_word()));
  if (weights.order) check(*weights.order, "order", i32, with_matrix(batch, 1, form.k), size_of(i32));
}

}  // namespace ops
}  // namespace tw
