#include <algorithm>
#include <cctype>
#include <numeric>

#include "ops/matrices.hpp"
#include "ops/sources.hpp"
#include "ops/views.hpp"
#include "ops/weights/published.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/report.hpp"
#include "tilewright/copy.hpp"

namespace tw {
namespace {

using namespace ops;

/// A program's columns of B, and its words or groups along k: TN and TK in pack_weights.tc.
constexpr int kColumns = 32;
constexpr int kDepth = 8;

/// Replaces one matrix's `g_idx` by the k that each place takes, so that groups follow each other. Returns their
/// length.
std::int64_t sort_by_group(std::span<std::int64_t> g_idx, std::int64_t groups) {
  std::vector<std::int64_t> sizes(groups);
  for (const std::int64_t group : g_idx) {
    if (group < 0 || group >= groups) refuse("'g_idx' names the group {}, but 'scales' has {}", group, groups);
    ++sizes[group];
  }
  const std::int64_t length = sizes[0];
  for (std::int64_t group = 1; group < groups; ++group) {
    if (sizes[group] == length || (group == groups - 1 && sizes[group] < length)) continue;
    refuse("'g_idx' gives {} rows to group 0 and {} to group {}, but only the last may be shorter", length,
           sizes[group], group);
  }
  const std::vector<std::int64_t> group_of(g_idx.begin(), g_idx.end());
  std::iota(g_idx.begin(), g_idx.end(), 0);
  std::ranges::stable_sort(g_idx, {}, [&](std::int64_t k) { return group_of[k]; });
  return length;
}

/// Empty if the groups are in order already.
std::optional<TensorView> find_order(const Stream& stream, Published& published, const TensorView& g_idx,
                                     const WeightAllocator& allocate) {
  const std::int64_t k = published.form.k;
  if (g_idx.dtype() != i64) require_dtype(g_idx, i32, "g_idx");
  std::vector<std::int64_t> shape(published.batch.begin(), published.batch.end());
  shape.push_back(k);
  require_shape(g_idx, g_idx.shape().rank() == 1 ? Dims{k} : Dims(shape), "g_idx");
  const Tensor dense = Tensor::empty(stream, i64, shape);
  if (dense.size() == 0) return std::nullopt;
  copy(stream, dense, g_idx);
  std::vector<std::int64_t> places(dense.size());
  dense.read(stream, places.data(), places.size() * sizeof places[0]);

  bool is_shuffled = false;
  for (auto first = places.begin(); first != places.end(); first += k) {
    const std::int64_t length = sort_by_group({first, first + k}, published.groups);
    if (published.group != 0 && length != published.group)
      refuse("'g_idx' makes groups of {} weights in one matrix and of {} in another", published.group, length);
    set_group(published, length, "g_idx");
    is_shuffled = is_shuffled || !std::is_sorted(first, first + k);
  }
  if (!is_shuffled) return std::nullopt;
  const std::vector<std::int32_t> narrow(places.begin(), places.end());
  const TensorView order = allocate("order", i32, with_matrix(published.batch, 1, k));
  order.write(stream, narrow.data(), narrow.size() * sizeof narrow[0]);
  return order;
}

Kernel kernel_for(const Published& published, std::string_view name, bool is_ordered) {
  std::string format(name_of(published.form.format));
  std::ranges::transform(format, format.begin(), [](unsigned char letter) { return std::toupper(letter); });
  Constants constants = published.form.constants();
  constants.insert(constants.end(), {{format, true},
                                     {"ORDERED", is_ordered},
                                     {"BLOCK_LENGTH", published.block_length},
                                     {"BLOCK_BYTES", published.block_bytes}});
  // One variant serves every matrix of a model, so a bundle can hold it.
  return library_kernel({.file = "pack_weights.tc", .name = name, .constants = constants, .assumes_nothing = true});
}

void convert(const Stream& stream, const Published& from, const PackedWeights& to) {
  const WeightForm& form = from.form;
  const bool has_words = form.has_zeros();
  const auto as_words = [](const TensorView& array) {
    return TensorView(array.device(), array.data(), u32, array.shape(), array.strides());
  };
  std::vector<TensorView> tensors = {reinterpreted(to.codes, u32),
                                     reinterpreted(to.scales, form.scale_word()),
                                     has_words ? as_words(from.codes) : from.codes,
                                     from.scales,
                                     has_words ? as_words(from.zeros) : from.zeros,
                                     to.order.value_or(to.codes)};
  std::ranges::transform(tensors, tensors.begin(), BatchMerger(tensors));
  const TensorView &codes = tensors[0], &scales = tensors[1];
  const std::int64_t groups = cdiv(form.k, form.group);
  for (std::int64_t number = 0; number < launches_for(codes); ++number) {
    const auto append = [&](std::vector<Arg>& args, const TensorView& tensor, bool exists) {
      if (exists) return append_matrices(args, tensor, number);
      args.insert(args.end(), {nullptr, 0, 0, 0, 0});
    };
    const auto arguments_for = [&](const TensorView& written) {
      std::vector<Arg> args;
      append(args, written, true);
      append(args, tensors[2], true);
      append(args, tensors[3], from.block_length == 0);
      append(args, tensors[4], has_words);
      return args;
    };
    const auto grid_for = [&](std::int64_t depth) {
      return batch_grid(cdiv(form.n, kColumns) * cdiv(depth, kDepth), codes);
    };
    std::vector<Arg> args = arguments_for(codes);
    append(args, tensors[5], to.order.has_value());
    args.insert(args.end(), {form.n, form.k, columns_of(codes)});
    kernel_for(from, "pack_codes", to.order.has_value()).launch(stream, grid_for(columns_of(codes)), args);
    args = arguments_for(scales);
    args.insert(args.end(), {form.n, groups, form.group, from.group});
    kernel_for(from, "pack_scales", false).launch(stream, grid_for(groups), args);
  }
}

PackedWeights pack(const Stream& stream, WeightFormat format, const WeightArrays& arrays,
                   const WeightAllocator& allocate) {
  Published published = check_published(stream, format, arrays);
  const WeightForm& form = published.form;
  if (std::max(form.k, form.n) > kLongestSide)
    refuse("the weights are {} x {}, and no side may pass {}", form.k, form.n, kLongestSide);
  const std::optional<TensorView> order =
      arrays.g_idx ? find_order(stream, published, *arrays.g_idx, allocate) : std::nullopt;
  const PackedWeights weights{allocate("codes", u8, form.codes_shape(published.batch)),
                              allocate("scales", form.scale_type, form.scales_shape(published.batch)),
                              order,
                              format,
                              form.k,
                              form.n,
                              form.bits,
                              form.group};
  check_packed(stream, weights, "the result");
  if (weights.codes.size() > 0) convert(stream, published, weights);
  return weights;
}

}  // namespace

PackedWeights pack_weights(const Stream& stream, WeightFormat format, const WeightArrays& arrays,
                           const WeightAllocator& allocate) {
  const WeightAllocator own = [&](std::string_view, DType type, const Dims& shape) -> TensorView {
    return Tensor::empty(stream, type, shape);
  };
  std::optional<PackedWeights> weights;
  runtime::outside_warm_up([&] { weights = pack(stream, format, arrays, allocate ? allocate : own); });
  return *weights;
}

}  // namespace tw
