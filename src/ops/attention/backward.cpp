#include <algorithm>
#include <cmath>

#include "ops/attention/problem.hpp"
#include "ops/scratch.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops::attn;

constexpr std::string_view kFile = "attention_backward.tc";

/// For the kernel that owns keys. The other swaps the two sides.
Tiling key_tiling(const Problem& problem) {
  const int arch = problem.device.compute_capability();
  const bool is_wide = problem.padded_features() > 128;
  if (arch == 0) return {128, 256};
  if (problem.dtype == f32) return {16, is_wide ? 16 : 32, 4};
  if (arch != 90) return {32, is_wide ? 32 : 64, 4};
  return {is_wide ? 32 : 64, is_wide ? 64 : 128, 8};
}

Tiling query_tiling(const Problem& problem) {
  const Tiling other = key_tiling(problem);
  return {other.keys, other.queries, other.warps};
}

/// Small, and with no ring of stages, so that programs which return at once cost little.
Tiling large_score_tiling(const Problem& problem) {
  if (problem.device.compute_capability() == 0) return {64, 64};
  const int side = problem.dtype == f32 || problem.padded_features() > 128 ? 16 : 32;
  return {side, 2 * side, 4, 1};
}

/// The size from which a `log_sum_exp` is too coarse: a few of its roundings would show in the weights.
float large_logarithm(const Problem& problem) {
  // `find_starts` divides it by the scale, and the kernels multiply the scale by log2(e).
  if (std::abs(problem.scale) < 1e-25 || std::abs(problem.scale) > 1e25) return 0;
  if (problem.dtype == f32) return 64;
  return problem.dtype == f16 ? 512 : 2048;
}

struct Starts {
  explicit Starts(const TensorView& q)
      : rows(q.size() / q.shape()[3]),
        score(layout.add(rows * sizeof(float))),
        slope(layout.add(rows * sizeof(float))),
        totals(layout.add(rows * sizeof(float))) {}

  ops::ScratchLayout layout;
  std::int64_t rows;
  std::size_t score;
  std::size_t slope;
  std::size_t totals;  ///< For large scores, whose tops and mean slopes take the places of the starts.
};

void plan_call(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o, const TensorView& o,
               const TensorView& q, const TensorView& k, const TensorView& v, const AttentionOptions& options) {
  if (options.page_table) refuse("the backward pass of attention takes no 'page_table'");
  if (!options.log_sum_exp) refuse("the backward pass of attention needs the forward pass's 'log_sum_exp'");
  const Problem problem(stream, q, k, v, options);
  const auto& [dq, dk, dv] = gradients;
  const TensorView& lse = *options.log_sum_exp;
  require_tensor(stream, dq, problem.dtype, q.shape(), "dq");
  require_tensor(stream, dk, problem.dtype, k.shape(), "dk");
  require_tensor(stream, dv, problem.dtype, v.shape(), "dv");
  require_tensor(stream, d_o, problem.dtype, problem.output_shape(), "d_o");
  require_tensor(stream, o, problem.dtype, problem.output_shape(), "o");
  require_tensor(stream, lse, f32, {problem.batches, problem.heads, problem.queries}, "log_sum_exp");
  require_separate(
      {{"dq", dq}, {"dk", dk}, {"dv", dv}},
      {{"d_o", d_o}, {"o", o}, {"q", q}, {"k", k}, {"v", v}, {"log_sum_exp", lse}, {"lengths", options.lengths}});
  if (q.size() == 0) {
    for (const TensorView& gradient : {dk, dv}) fill(stream, gradient, Distribution::sequential(0, 0));
    return;
  }

  const Starts starts(q);
  const ops::Scratch scratch(stream, starts.layout.bytes());
  const TensorView score_start = scratch.tensor(starts.score, f32, {starts.rows});
  const TensorView slope_start = scratch.tensor(starts.slope, f32, {starts.rows});
  constexpr int kStartRows = 32;
  Arguments first;
  first.add({score_start, slope_start}).tensor(d_o).tensor(o).tensor(lse);
  first.add({problem.queries, problem.value_features, problem.nonzero_scale()});
  kernel_for(problem, kFile, "find_starts", {kStartRows, 1}, {})
      .launch(stream, {cdiv(problem.queries, kStartRows), problem.heads, problem.batches}, first.list());

  const auto launch = [&](std::string_view name, Arguments& outputs, const Tiling& tiling, std::int64_t tiles,
                          std::int64_t heads) {
    outputs.tensor(d_o).tensor(q).tensor(k).tensor(v).add({score_start, slope_start}).table(options.lengths, 1);
    outputs.add({problem.group, problem.queries, problem.keys, problem.features, problem.value_features,
                 problem.nonzero_scale(), problem.scale});
    const bool takes_pairs = problem.takes_pairs(tiles, heads);
    kernel_for(problem, kFile, name, tiling, {{"TAKES_PAIRS", takes_pairs}})
        .launch(stream, {takes_pairs ? cdiv(tiles, 2) : tiles, heads, problem.batches}, outputs.list());
  };
  const Tiling by_keys = key_tiling(problem);
  const Tiling by_queries = query_tiling(problem);
  launch("key_gradients", Arguments().tensor(dk).tensor(dv), by_keys, cdiv(problem.keys, by_keys.keys), k.shape()[1]);
  launch("query_gradients", Arguments().tensor(dq), by_queries, cdiv(problem.queries, by_queries.queries),
         problem.heads);

  const Tiling small = large_score_tiling(problem);
  const std::int64_t key_heads = k.shape()[1];
  const std::int64_t programs_for_head = cdiv(2 * problem.attempt.multiprocessors, key_heads * problem.batches);
  const auto redo_large = [&](std::string_view name, Arguments& outputs, std::int64_t tiles) {
    outputs.tensor(d_o).tensor(q).tensor(k).tensor(v).tensor(lse);
    outputs.add({score_start, scratch.tensor(starts.totals, f32, {starts.rows}), slope_start})
        .table(options.lengths, 1);
    outputs.add({problem.group, problem.queries, problem.keys, problem.features, problem.value_features,
                 problem.nonzero_scale(), problem.scale, large_logarithm(problem)});
    kernel_for(problem, "attention_large_scores.tc", name, small, {})
        .launch(stream, {std::min(tiles, programs_for_head), key_heads, problem.batches}, outputs.list());
  };
  redo_large("query_gradients", Arguments().tensor(dq), cdiv(problem.queries, small.queries) * problem.group);
  redo_large("key_gradients", Arguments().tensor(dk).tensor(dv), cdiv(problem.keys, small.keys));
}

}  // namespace

std::size_t attention_backward_workspace(Device /*device*/, const TensorView& q, const TensorView& /*k*/,
                                         const TensorView& /*v*/, const AttentionOptions& /*options*/) {
  return q.shape().rank() == 4 && q.size() > 0 ? Starts(q).layout.bytes() : 0;
}

void attention_backward(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o,
                        const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
                        const AttentionOptions& options) {
  const auto describe_call = [&](const auto& add) {
    const auto& [dq, dk, dv] = gradients;
    add("dq", dq);
    add("dk", dk);
    add("dv", dv);
    add("d_o", d_o);
    add("o", o);
    describe(q, k, v, options, add);
  };
  runtime::run_operator("attention_backward", stream, options.workspace, describe_call,
                        [&] { plan_call(stream, gradients, d_o, o, q, k, v, options); });
}

}  // namespace tw
