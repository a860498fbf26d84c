// The host's side of kernels/packed_form.tc.
#pragma once

#include "tilewright/kernel.hpp"
#include "tilewright/weights.hpp"

namespace tw::ops {

inline constexpr int kShortestGroup = 16;
inline constexpr int kLongestGroup = 128;
/// The columns whose scales lie side by side.
inline constexpr int kColumnsTogether = 8;

/// A format as it is packed. GPTQ and AWQ have other bits, groups and types of scale too.
struct FormatTraits {
  WeightFormat format;
  std::string_view name;
  int bits;
  int group;
  DType scale_type;
};

inline constexpr FormatTraits kWeightFormats[] = {
    {WeightFormat::Gptq, "gptq", 4, 128, f16}, {WeightFormat::Awq, "awq", 4, 128, f16},
    {WeightFormat::Q8_0, "q8_0", 8, 32, f16},  {WeightFormat::Q4_0, "q4_0", 4, 32, f16},
    {WeightFormat::Q4_K, "q4_k", 4, 32, f16},  {WeightFormat::Q6_K, "q6_k", 8, 16, f16},
    {WeightFormat::Mxfp4, "mxfp4", 4, 32, u8}};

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

  /// As `kWeightFormats` has it.
  static WeightForm usual(WeightFormat format, std::int64_t k, std::int64_t n);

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

/// An operand that is a tensor, or packed weights.
struct TensorOrPacked {
  TensorOrPacked(const TensorView& matrices) : tensor(matrices) {}
  TensorOrPacked(const PackedWeights& weights) : tensor(weights.codes), packed(&weights) {}

  /// For `run_operator`.
  template <class Add>
  void describe(std::string_view name, const Add& add) const {
    add.count(packed != nullptr ? 1 : 0);
    add(name, tensor);
    if (packed == nullptr) return;
    const auto& [codes, scales, order, format, k, n, bits, group, version] = *packed;
    add("the weights' scales", scales);
    add("the weights' order", order);
    add("the weights' format", format);
    add("the weights' sizes", Dims{k, n, bits, group, version});
  }

  const TensorView& tensor;  ///< Of packed weights, the codes.
  const PackedWeights* packed = nullptr;
};

}  // namespace tw::ops
