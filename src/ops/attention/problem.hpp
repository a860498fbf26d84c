// A call of either pass of attention, checked.
#pragma once

#include "runtime/plans/operator.hpp"
#include "tilewright/attention.hpp"

namespace tw::ops::attn {

/// A wider key makes the call one of latent attention, which has tiles of its own.
inline constexpr std::int64_t kUsualFeatures = 256;
inline constexpr std::int64_t kMaxValueFeatures = 512;
/// The kernels count tokens in an `int`, with room for sums of them.
inline constexpr std::int64_t kMaxTokens = std::int64_t{1} << 29;

struct NamedView {
  std::string_view name;
  std::optional<TensorView> view;
};

/// The sizes of a call whose operands fit together.
struct Problem {
  /// Throws a CallError that names the operand which does not fit. The options must outlive it.
  Problem(const Stream& its_stream, const TensorView& given_q, const TensorView& given_k, const TensorView& given_v,
          const AttentionOptions& its_options);

  Stream stream;
  const AttentionOptions& options;
  runtime::Attempt attempt = runtime::current_attempt(stream.device());
  /// [batch, head, token, feature], with a single batch if they are packed.
  TensorView q;
  TensorView k;
  TensorView v;
  DType dtype = q.dtype();
  std::int64_t heads = q.shape()[1];
  std::int64_t key_heads = k.shape()[1];
  std::int64_t queries = q.shape()[2];  ///< Of all sequences together, if they are packed.
  std::int64_t keys = k.shape()[2];     ///< Likewise.
  std::int64_t features = q.shape()[3];
  std::int64_t value_features = v.shape()[3];
  std::int64_t batches = q.shape()[0];  ///< The sequences.
  std::int64_t group = 1;               ///< Query heads for each key head.
  std::int64_t page_size = 0;           ///< 0 without a page table.
  double scale = 1;                     ///< With `k_scale`, if that is a number.

  int arch() const { return stream.device().compute_capability(); }
  bool is_packed() const { return options.query_starts || options.key_starts; }
  bool is_latent() const { return std::max(features, value_features) > kUsualFeatures; }
  /// Whether a query's last key moves with it.
  bool bounds_ahead() const { return options.causal || options.window.right; }
  /// Whether more is done to a product than to scale it by a number.
  bool changes_scores() const;
  /// Whether fp8 keys meet their queries in f16.
  bool rescales_queries() const;
  /// What the softmax multiplies the kernels' scores by. They divide by it, and multiply infinities by it, so they get
  /// a tiny one in place of 0.
  float softmax_scale() const;

  /// Checks a tensor that has a row for each query, and gives it the axes of `q`. With a `width` of 0 it has no last
  /// one.
  TensorView like_queries(const TensorView& tensor, DType type, std::int64_t width, std::string_view name) const;
  TensorView like_keys(const TensorView& tensor, std::int64_t width, std::string_view name) const;
  /// No output may overlap itself, another output, one of `inputs`, or an input of the options.
  void require_separate(std::initializer_list<NamedView> outputs, std::vector<NamedView> inputs) const;

 private:
  void check_sequences();
  void check_scores();
  void check_dropout() const;
};

/// Null unless the operand is given and is a tensor.
const TensorView* tensor_in(const std::optional<Operand>& operand);
/// 1 unless it is given and is a number.
double factor_in(const std::optional<Operand>& operand);

/// Checks a tensor that has to be just so.
void require_tensor(const Stream& stream, const TensorView& tensor, DType dtype, const Dims& shape,
                    std::string_view name);

/// Lists them for `run_operator`.
template <class Add>
void describe(const TensorView& q, const TensorView& k, const TensorView& v, const AttentionOptions& options,
              const Add& add) {
  const auto& [causal, scale, lengths, page_table, log_sum_exp, key_splits, workspace, window, softcap, sinks, score,
               mask, inputs, query_starts, key_starts, k_scale, v_scale, dropout, seed, score_buffer_bytes] = options;
  add("q", q);
  add("k", k);
  add("v", v);
  add("causal", causal);
  add("scale", scale);
  add("lengths", lengths);
  add("page_table", page_table);
  add("log_sum_exp", log_sum_exp);
  add("key_splits", key_splits);
  add("window's left", window.left);
  add("window's right", window.right);
  add("softcap", softcap);
  add("sinks", sinks);
  add("score", score);
  add("mask", mask);
  add.inputs(inputs);
  add("query_starts", query_starts);
  add("key_starts", key_starts);
  add("dropout", dropout);
  add("score_buffer_bytes", score_buffer_bytes);
  for (const auto& [name, operand] : {std::pair("k_scale", &k_scale), {"v_scale", &v_scale}, {"seed", &seed}}) {
    add.count(*operand ? (tensor_in(*operand) != nullptr ? 2 : 1) : 0);
    if (const TensorView* tensor = tensor_in(*operand)) {
      add(name, *tensor);
    } else if (*operand && operand == &seed) {
      add.number(name, *seed->number());
    } else if (*operand) {
      add(name, factor_in(*operand));
    }
  }
}

}  // namespace tw::ops::attn
