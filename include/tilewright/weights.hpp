// Quantized weights, as models are published, and the activations that go with weights of fp8.
#pragma once

#include <functional>
#include <string_view>

#include "tilewright/tensor.hpp"

namespace tw {

enum class WeightFormat { Gptq, Awq, Q8_0, Q4_0, Q4_K, Q6_K, Mxfp4 };

/// Such as "gptq" or "q4_k".
TW_API std::string_view name_of(WeightFormat format);
TW_API WeightFormat parse_weight_format(std::string_view name);

/// A format's arrays, under their published names. Further leading axes make a batch, such as one of experts.
struct WeightArrays {
  std::optional<TensorView> qweight;  ///< GPTQ: i32 [k / 8, n], or [k / 4, n] with 8 bits. AWQ: i32 [k, n / 8].
  std::optional<TensorView> qzeros;   ///< i32 [groups, n / 8], or [groups, n / 4] with 8 bits.
  std::optional<TensorView> scales;   ///< GPTQ and AWQ: f16, bf16 or f32 [groups, n]. MXFP4: u8 [n, k / 32].
  std::optional<TensorView> g_idx;    ///< GPTQ, if it has one: i32 or i64 [k].
  std::optional<TensorView> blocks;   ///< GGUF's formats: u8 [n, the bytes of a row]. MXFP4: u8 [n, k / 32, 16].
};

/// Stands for matrices of [..., k, n]. Its form is the same on every device, so its tensors may be copied or saved with
/// the numbers, and their leading axes sliced alike.
struct PackedWeights {
  TensorView codes;
  TensorView scales;
  std::optional<TensorView> order;  ///< Of k, if GPTQ has shuffled its groups.
  WeightFormat format;
  std::int64_t k;
  std::int64_t n;
  int bits;   ///< Of a code.
  int group;  ///< The codes that share a scale.
  int version = 1;
};

/// Gives a contiguous tensor that starts on 16 bytes, for the member of that name.
using WeightAllocator = std::function<TensorView(std::string_view member, DType dtype, const Dims& shape)>;

/// Queues the conversion, also within a warm-up. With a `g_idx` it waits for the stream.
TW_API PackedWeights pack_weights(const Stream& stream, WeightFormat format, const WeightArrays& arrays,
                                  const WeightAllocator& allocate = {});

/// Queues out[..., n, k] = the weights, with a row for each output as they are published. `out` is f16, bf16 or f32.
/// With `rows`, a vector of i32 or i64, it gets only those, as from an embedding; one that does not exist gives zeros.
TW_API void unpack_weights(const Stream& stream, const TensorView& out, const PackedWeights& weights,
                           const std::optional<TensorView>& rows = {});

/// Queues x[..., m, k] = codes * scales, where `codes` is e4m3 and `scales` is f32 [..., m, ceil(k / scale_block)].
/// A scale is the greatest size in its block, or 1e-4 if that is more, over 448.
TW_API void quantize_fp8(const Stream& stream, const TensorView& codes, const TensorView& scales, const TensorView& x,
                         int scale_block = 128);

}  // namespace tw
