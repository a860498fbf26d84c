// Scaled dot-product attention. Tensors are [batch, head, token, feature], with any strides. q and the result are f16,
// bf16 or f32. k and v have that type, or are fp8, or have 16 bits where q is f32. A key has at most 576 features and a
// value 512. With fewer key heads than query heads, consecutive query heads share one. The same inputs give the same
// bits on every run.
#pragma once

#include <optional>

#include "tilewright/operand.hpp"

namespace tw {

/// How many keys a query sees before and after the one that it lines up with. An empty side has no bound.
struct AttentionWindow {
  std::optional<std::int64_t> left;
  std::optional<std::int64_t> right;
};

struct AttentionOptions {
  /// A query sees no key after its own place, with the last query lined up with the last key.
  bool causal = false;
  std::optional<double> scale;  ///< By default 1 / sqrt(features).
  /// i32 [batch]: how many keys each sequence has. It is read on the device, and clamped to the keys that there are.
  std::optional<TensorView> lengths;
  /// i32 [batch, pages]. Then k and v are [page, head, token of the page, feature], and a sequence's keys are those of
  /// its row's pages, in order. An entry is clamped to the pages that there are.
  std::optional<TensorView> page_table;
  /// An output, f32 of the result's shape without the features: the logarithm of each query's softmax denominator.
  std::optional<TensorView> log_sum_exp;
  int key_splits = 0;  ///< Over how many programs a query's keys are spread. 0 lets the library choose.
  Workspace workspace;

  AttentionWindow window;
  /// A scaled score s becomes softcap * tanh(s / softcap), before `score` and any mask.
  std::optional<double> softcap;
  /// [head], of f16, bf16 or f32: a logit that joins the denominator only.
  std::optional<TensorView> sinks;
  /// An expression for the new score, over `score`, `batch`, `head`, `query`, `key` and the inputs. `query` counts so
  /// that a sequence's last query equals its last key.
  std::string score;
  /// An expression over the same but `score`, which is true where a query sees a key.
  std::string mask;
  /// Tensors broadcast to [batch, head, query, key]. An axis whose tokens are packed has those of all sequences.
  std::vector<NamedOperand> inputs;

  /// i32 [sequences + 1]: where each sequence starts, and where the last ends. q and the result are then
  /// [token, head, feature]. It is read on the device, and each start is clamped between the one before it and the
  /// number of tokens.
  std::optional<TensorView> query_starts;
  /// The same for k and v. It does not go with a page table.
  std::optional<TensorView> key_starts;

  /// What the elements of k and of v are multiplied by: a number, or f32 that broadcasts to [key head].
  std::optional<Operand> k_scale;
  std::optional<Operand> v_scale;

  /// The share of the weights that become 0, from 0 to below 1. The others are divided by 1 - dropout.
  double dropout = 0;
  /// Decides which: an integer, or an i64 tensor of one element, which is read on the device.
  std::optional<Operand> seed;

  /// The most workspace in which the backward pass may keep the scores' gradients, for as many heads at a time as fit.
  /// It then takes five products in place of seven. It has no effect with expressions, dropout or packed sequences.
  std::size_t score_buffer_bytes = 0;
};

/// o = softmax(scale * q k^T) v. A query that sees no key gives zeros. Where v is a view of the first features of k, as
/// in latent attention, they are read once.
TW_API void attention(const Stream& stream, const TensorView& o, const TensorView& q, const TensorView& k,
                      const TensorView& v, const AttentionOptions& options = {});
TW_API std::size_t attention_workspace(Device device, const TensorView& q, const TensorView& k, const TensorView& v,
                                       const AttentionOptions& options = {});

struct AttentionGradients {
  TensorView dq;
  TensorView dk;
  TensorView dv;
  std::optional<TensorView> d_sinks;  ///< Of the type and shape of the sinks.
  /// An input, for a loss that depends on `log_sum_exp` too: its gradient.
  std::optional<TensorView> d_log_sum_exp;
  /// f32 [batch, head, query, key]: the gradient of what `score` gives, and so of a bias that it adds. It does not go
  /// with packed sequences.
  std::optional<TensorView> d_scores;
};

/// Takes the result `o` and the options of the forward pass, whose `log_sum_exp` it reads. It takes no page table, no
/// fp8, and no `k_scale` or `v_scale`.
TW_API void attention_backward(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o,
                               const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
                               const AttentionOptions& options);
TW_API std::size_t attention_backward_workspace(Device device, const TensorView& q, const TensorView& k,
                                                const TensorView& v, const AttentionOptions& options = {});

}  // namespace tw
