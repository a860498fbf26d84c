#include "profile/operations/packed_weights.hpp"

#include <cmath>

#include "support/bits.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

ops::WeightForm form_for(WeightFormat format, std::int64_t group, std::int64_t k, std::int64_t n) {
  if (!is_power_of_two(static_cast<int>(std::min<std::int64_t>(group, INT32_MAX))) || group < ops::kShortestGroup ||
      group > ops::kLongestGroup)
    refuse("'group' is {}, but must be 16, 32, 64 or 128", group);
  ops::WeightForm form = ops::WeightForm::usual(format, k, n);
  if (form.has_zeros()) form.group = static_cast<int>(group);
  return form;
}

double from_e2m1(int code) {
  constexpr std::array kSizes = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};
  return code < 8 ? kSizes[code] : -kSizes[code - 8];
}

}  // namespace

std::vector<std::string> PackedBuffers::formats() {
  std::vector<std::string> names;
  for (const ops::FormatTraits& format : ops::kWeightFormats) names.emplace_back(format.name);
  return names;
}

PackedBuffers::PackedBuffers(std::string_view format, std::int64_t group, const Dims& batch, std::int64_t k,
                             std::int64_t n)
    : form_(form_for(parse_weight_format(format), group, k, n)), batch_(batch) {}

void PackedBuffers::add_to(std::vector<Buffer>& buffers, const std::string& name, std::uint64_t seed) {
  const auto from = [&](double least, double most) {
    return [=](const Stream& stream, const TensorView& tensor) {
      fill(stream, tensor, Distribution::uniform(least, most, 0), seed + static_cast<std::uint64_t>(least));
    };
  };
  first_ = buffers.size();
  buffers.push_back({name + "_codes", u8, form_.codes_shape(batch_), from(0, 255)});
  buffers.push_back({name + "_scales", form_.scale_type, form_.scales_shape(batch_),
                     form_.scale_type == u8 ? from(127, 128) : from(1, 2)});
}

PackedWeights PackedBuffers::weights(const Views& views) const {
  return {views[first_], views[first_ + 1], std::nullopt, form_.format, form_.k, form_.n, form_.bits, form_.group};
}

std::vector<double> PackedBuffers::column(const HostTensors& tensors, std::int64_t matrix, std::int64_t n) const {
  const HostTensor &codes = tensors[first_], &scales = tensors[first_ + 1];
  const auto start_of = [&](const HostTensor& tensor, std::int64_t row) {
    return batch_.rank() > 0 ? tensor.offset({matrix, row}) : tensor.offset({row});
  };
  const int pairs = 16 / form_.bits;
  std::vector<double> weights;
  for (std::int64_t k = 0; k < form_.k; ++k) {
    const std::int64_t word = k / (8 * pairs) * 4 + k % 8 / 2;
    const std::int64_t bit = 32 * word + 16 * (k % 2) + k / 8 % pairs * form_.bits;
    const int code = static_cast<int>(codes[start_of(codes, n) + bit / 8]) >> bit % 8 & ((1 << form_.bits) - 1);
    const std::int64_t at = start_of(scales, n / 8) + (k / form_.group * 8 + n % 8) * form_.numbers_for_group();
    if (form_.format == WeightFormat::Mxfp4) {
      weights.push_back(std::ldexp(from_e2m1(code), static_cast<int>(scales[at]) - 127));
    } else {
      const double zero = form_.has_zeros() ? scales[at + 1] : (form_.bits == 4 ? 8 : 0);
      weights.push_back(((code < 128 ? code : code - 256) - zero) * scales[at] +
                        (form_.has_offsets() ? scales[at + 1] : 0));
    }
  }
  return weights;
}

}  // namespace tw::profile
