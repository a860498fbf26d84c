// The host's side of kernels/packed_form.tc.
#pragma once

#include "tilewright/kernel.hpp"
#include "tilewright/weights.hpp"

namespace tw::ops {

inline constexpr int kShortestGroup = 16;
inline constexpr int kLongestGroup = 128;
/// The columns whose scales lie side by side.
inline constexpr int kColumnsTogether = 8;

/// All of packed weights but their tensors.
struct WeightForm {
  WeightFormat format;
  std::int64_t k;
  std::int64_t n;
  int bits;
  int group;
  DType scale_type;

  static WeightForm of(const PackedWeights& weights) {
    return {weights.format, weights.k, weights.n, weights.bits, weights.group, weights.scales.dtype()};
  }

  bool has_zeros() const { return format == WeightFormat::Gptq || format == WeightFormat::Awq; }
  bool has_offsets() const { return format == WeightFormat::Q4_K; }
  int numbers_for_group() const { return has_zeros() || has_offsets() ? 2 : 1; }
  /// It holds a group's numbers.
  DType scale_word() const;
  /// Of bytes, and of `scale_type`.
  Dims codes_shape(const Dims& batch) const;
  Dims scales_shape(const Dims& batch) const;
  Constants constants() const;
};

/// They may have been saved and changed, so this throws a CallError that names the member which does not fit.
void check_packed(const Stream& stream, const PackedWeights& weights, std::string_view name);

/// Of block-scaled fp8.
void require_scale_block(int block);

/// For `run_operator`.
template <class Add>
void describe_packed(const PackedWeights& weights, std::string_view name, const Add& add) {
  const auto& [codes, scales, order, format, k, n, bits, group, version] = weights;
  add(name, codes);
  add("the weights' scales", scales);
  add("the weights' order", order);
  add("the weights' format", format);
  add("the weights' sizes", Dims{k, n, bits, group, version});
}

}  // namespace tw::ops
