// Scaled dot-product attention. Tensors are [batch, head, token, feature], with any strides, and all f16, all bf16 or
// all f32. There are at most 256 features, and v may have another number of them than q and k. With fewer key heads
// than query heads, consecutive query heads share one. The same inputs give the same bits on every run.
#pragma once

#include <optional>

#include "tilewright/operand.hpp"

namespace tw {

struct AttentionOptions {
  /// A query sees no key after its own place, with the last query lined up with the last key.
  bool causal = false;
  std::optional<double> scale;  ///< By default 1 / sqrt(features).
  /// i32 [batch]: how many keys each sequence has. It is read on the device, and clamped to the keys that there are.
  std::optional<TensorView> lengths;
  /// i32 [batch, pages]. Then k and v are [page, head, token of the page, feature], and a sequence's keys are those of
  /// its row's pages, in order. An entry is clamped to the pages that there are.
  std::optional<TensorView> page_table;
  /// An output, f32 [batch, head, query]: the logarithm of each query's softmax denominator.
  std::optional<TensorView> log_sum_exp;
  int key_splits = 0;  ///< Over how many programs a query's keys are spread. 0 lets the library choose.
  Workspace workspace;
};

/// o = softmax(scale * q k^T) v. A query that sees no key gives zeros.
TW_API void attention(const Stream& stream, const TensorView& o, const TensorView& q, const TensorView& k,
                      const TensorView& v, const AttentionOptions& options = {});
TW_API std::size_t attention_workspace(Device device, const TensorView& q, const TensorView& k, const TensorView& v,
                                       const AttentionOptions& options = {});

struct AttentionGradients {
  TensorView dq;
  TensorView dk;
  TensorView dv;
};

/// Takes the result `o` and the options of the forward pass, whose `log_sum_exp` it reads. It takes no page table.
TW_API void attention_backward(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o,
                               const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
                               const AttentionOptions& options);
TW_API std::size_t attention_backward_workspace(Device device, const TensorView& q, const TensorView& k,
                                                const TensorView& v, const AttentionOptions& options = {});

}  // namespace tw
