// A layer of experts: each token goes through a few of many gated networks, whose results are mixed.
#pragma once

#include "tilewright/operand.hpp"
#include "tilewright/weights.hpp"

namespace tw {

struct ExpertOptions {
  /// The name of a function, which means `name(gate) * up`; or an expression over `gate` and `up`.
  std::string activation = "silu";
  /// For weights of fp8 or bytes. Each broadcasts to [expert, its matrix's rows, 1]. With a `scale_block` it has one
  /// scale for each block of so many rows and columns, and the activations are quantized to fp8 too.
  std::optional<TensorView> w_in_scale;
  std::optional<TensorView> w_out_scale;
  int scale_block = 0;
  Workspace workspace;
};

/// Queues y[t] = the sum over s of shares[t, s] * w_out[e] (activation(gate) * up), where e is chosen[t, s].
///
/// `x` and `y` are [token, feature]. `w_in` is [expert, 2 * hidden, feature]: the rows that give `gate`, and then those
/// for `up`. `w_out` is [expert, feature, hidden]. `chosen` is i32 or i64, and a slot that names no expert is skipped.
TW_API void experts(const Stream& stream, const TensorView& y, const TensorView& x, const TensorView& w_in,
                    const TensorView& w_out, const TensorView& chosen, const TensorView& shares,
                    const ExpertOptions& options = {});
/// Packed weights stand for the transposes: [expert, feature, 2 * hidden] and [expert, hidden, feature].
TW_API void experts(const Stream& stream, const TensorView& y, const TensorView& x, const PackedWeights& w_in,
                    const PackedWeights& w_out, const TensorView& chosen, const TensorView& shares,
                    const ExpertOptions& options = {});

}  // namespace tw
