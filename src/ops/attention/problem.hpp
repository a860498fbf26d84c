// What the two passes of attention share on the host.
#pragma once

#include "ops/sources.hpp"
#include "runtime/plans/operator.hpp"
#include "tilewright/attention.hpp"

namespace tw::ops::attn {

/// The sizes of a call whose operands fit together.
struct Problem {
  /// Throws a CallError that names the operand which does not fit.
  Problem(const Stream& stream, const TensorView& q, const TensorView& k, const TensorView& v,
          const AttentionOptions& options);

  Device device;
  runtime::Attempt attempt = runtime::current_attempt(device);
  DType dtype;
  std::int64_t batches;
  std::int64_t heads;
  std::int64_t group;  ///< Query heads for each key head.
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t features;
  std::int64_t value_features;
  std::int64_t page_size = 0;  ///< 0 without a page table.
  double scale;
  bool causal;
  bool has_lengths;

  Dims output_shape() const { return {batches, heads, queries, value_features}; }
  /// The wider of a key and a value, as the kernels pad them.
  int padded_features() const;
  /// The kernels divide by the scale, and multiply infinities by it, so they get a tiny one in place of 0.
  float nonzero_scale() const;
  /// Whether `tiles` for each head are enough that a causal program can take two, which evens out the work.
  bool takes_pairs(std::int64_t tiles, std::int64_t head_count) const;
};

/// Lists them for `run_operator`.
template <class Add>
void describe(const TensorView& q, const TensorView& k, const TensorView& v, const AttentionOptions& options,
              const Add& add) {
  const auto& [causal, scale, lengths, page_table, log_sum_exp, key_splits, workspace] = options;
  add("q", q);
  add("k", k);
  add("v", v);
  add("causal", causal);
  add("scale", scale);
  add("lengths", lengths);
  add("page_table", page_table);
  add("log_sum_exp", log_sum_exp);
  add("key_splits", key_splits);
}

/// A program's queries and keys.
struct Tiling {
  int queries;
  int keys;
  int warps = 0;
  int stages = 0;

  bool operator==(const Tiling&) const = default;
};

/// `constants` are those that only this kernel has.
Kernel kernel_for(const Problem& problem, std::string_view file, std::string_view name, const Tiling& tiling,
                  Constants constants);

/// A kernel's arguments, in order.
class Arguments {
 public:
  /// Its address and four strides, as TENSOR declares them. It has 3 or 4 axes.
  Arguments& tensor(const std::optional<TensorView>& tensor);
  /// Its address and `rank` strides.
  Arguments& table(const std::optional<TensorView>& tensor, int rank);
  Arguments& add(std::initializer_list<Arg> more);

  std::span<const Arg> list() const { return list_; }

 private:
  std::vector<Arg> list_;
};

/// Checks a tensor that has to be just so.
void require_tensor(const Stream& stream, const TensorView& tensor, DType dtype, const Dims& shape,
                    std::string_view name);

struct NamedView {
  std::string_view name;
  std::optional<TensorView> view;
};

/// No output may overlap itself, another output or an input.
void require_separate(std::initializer_list<NamedView> outputs, std::initializer_list<NamedView> inputs);

}  // namespace tw::ops::attn
