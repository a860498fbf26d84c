#include <algorithm>

#include "ops/attention/problem.hpp"
#include "ops/scratch.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops::attn;

constexpr int kMaxSplits = 256;
constexpr int kCpuKeys = 128;
/// With few features the softmax takes as long as the products, and a third warpgroup hides more of it.
constexpr Tiling kThreeOnMultiprocessor = {.queries = 64, .keys = 128, .warps = 4, .stages = 2};

struct ForwardPlan {
  ForwardPlan(const Problem& problem, int asked_splits);

  Tiling tiling{};
  bool folds_heads;
  std::int64_t tiles;  ///< Of queries, for each head of the grid.
  std::int64_t grid_heads;
  std::int64_t splits;
  ops::ScratchLayout scratch;
  std::size_t parts = 0;
  std::size_t tops = 0;  ///< Each part's top score and total.
};

Tiling choose_tiling(const Problem& problem, std::int64_t rows) {
  const int arch = problem.device.compute_capability();
  const bool is_wide = problem.padded_features() > 128;
  // On a CPU the scores of a few queries then stay in registers.
  if (arch == 0 && rows <= 4) return {rows <= 1 ? 1 : (rows <= 2 ? 2 : 4), 16};
  if (arch == 0) return {rows <= 8 ? 8 : (rows <= 64 ? 64 : 256), kCpuKeys};
  if (problem.dtype == f32) return {rows <= 16 ? 16 : 32, 32, 4};
  if (arch != 90) return {rows <= 64 || is_wide ? 64 : 128, is_wide ? 32 : 64, rows <= 64 || is_wide ? 4 : 8};
  if (problem.padded_features() <= 64 && rows > 256) return kThreeOnMultiprocessor;
  return {rows <= 64 ? 64 : 128, is_wide ? 64 : 128, rows <= 64 ? 4 : 8};
}

/// The count that finishes first, where a program costs its steps and a few more for its start and its merge.
std::int64_t choose_splits(std::int64_t programs, std::int64_t steps, int multiprocessors) {
  constexpr std::int64_t kOverhead = 4;
  if (programs == 0 || programs >= std::int64_t{4} * multiprocessors) return 1;
  const auto cost = [&](std::int64_t splits) {
    return cdiv(programs * splits, multiprocessors) * (cdiv(steps, splits) + kOverhead) + (splits > 1 ? kOverhead : 0);
  };
  std::int64_t best = 1;
  for (std::int64_t splits = 2; splits <= std::min<std::int64_t>({steps, multiprocessors, kMaxSplits}); ++splits) {
    if (cost(splits) * 21 < cost(best) * 20) best = splits;
  }
  return best;
}

ForwardPlan::ForwardPlan(const Problem& problem, int asked_splits)
    : folds_heads(problem.group > 1 && problem.queries < 64 && !problem.attempt.is_general) {
  if (asked_splits < 0 || asked_splits > kMaxSplits) {
    refuse("'key_splits' is {}, but must be 1 to {}, or 0 for the library's choice", asked_splits, kMaxSplits);
  }
  const std::int64_t fold = folds_heads ? problem.group : 1;
  tiling = choose_tiling(problem, problem.attempt.is_general ? 64 : problem.queries * fold);
  tiles = cdiv(problem.queries * fold, tiling.queries);
  grid_heads = problem.heads / fold;
  splits = problem.attempt.is_general ? 1 : asked_splits;
  if (splits == 0) {
    // The parts' traffic grows with the queries, and soon outweighs an even share of the keys.
    const int step = problem.device.compute_capability() == 0 ? kCpuKeys : tiling.keys;
    splits = tiles > 2 ? 1
                       : choose_splits(tiles * grid_heads * problem.batches, cdiv(problem.keys, step),
                                       problem.attempt.multiprocessors);
  }
  if (splits == 1) return;
  const std::int64_t rows = splits * problem.batches * problem.heads * problem.queries;
  parts = scratch.add(rows * problem.value_features * sizeof(float));
  tops = scratch.add(rows * 2 * sizeof(float));
}

void attend(const Stream& stream, const Problem& problem, const ForwardPlan& plan, const TensorView& o,
            const std::optional<TensorView>& lse, const std::array<TensorView, 3>& qkv,
            const AttentionOptions& options) {
  // The loop over a pair would take the third program's registers.
  const bool takes_pairs =
      plan.splits == 1 && plan.tiling != kThreeOnMultiprocessor && problem.takes_pairs(plan.tiles, plan.grid_heads);
  const Kernel kernel = kernel_for(problem, "attention.tc", "attend", plan.tiling,
                                   {{"OUT", o.dtype()},
                                    {"PAGE", problem.page_size},
                                    {"FOLDS_HEADS", plan.folds_heads},
                                    {"TAKES_PAIRS", takes_pairs},
                                    {"SPLITS_KEYS", plan.splits > 1},
                                    {"KEEPS_LSE", lse.has_value()},
                                    {"SCALE_IS_NEGATIVE", problem.nonzero_scale() < 0}});
  Arguments arguments;
  arguments.tensor(o).tensor(lse).tensor(qkv[0]).tensor(qkv[1]).tensor(qkv[2]);
  arguments.table(options.lengths, 1).table(options.page_table, 2);
  arguments.add({qkv[1].shape()[0], problem.batches, problem.group, problem.queries, problem.keys, problem.features,
                 problem.value_features, problem.nonzero_scale(), plan.splits});
  kernel.launch(stream,
                {takes_pairs ? cdiv(plan.tiles, 2) : plan.tiles, plan.grid_heads, problem.batches * plan.splits},
                arguments.list());
}

void plan_call(const Stream& stream, const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
               const AttentionOptions& options) {
  const Problem problem(stream, q, k, v, options);
  const std::optional<TensorView>& lse = options.log_sum_exp;
  require_tensor(stream, o, problem.dtype, problem.output_shape(), "out");
  if (lse) require_tensor(stream, *lse, f32, {problem.batches, problem.heads, problem.queries}, "log_sum_exp");
  require_separate({{"out", o}, {"log_sum_exp", lse}},
                   {{"q", q}, {"k", k}, {"v", v}, {"lengths", options.lengths}, {"page_table", options.page_table}});
  const ForwardPlan plan(problem, options.key_splits);
  if (o.size() == 0) return;
  if (plan.splits == 1) return attend(stream, problem, plan, o, lse, {q, k, v}, options);

  const ops::Scratch scratch(stream, plan.scratch.bytes());
  const std::int64_t places = plan.splits * problem.batches;
  const TensorView parts =
      scratch.tensor(plan.parts, f32, {places, problem.heads, problem.queries, problem.value_features});
  const TensorView tops = scratch.tensor(plan.tops, f32, {places, problem.heads, problem.queries, 2});
  attend(stream, problem, plan, parts, tops, {q, k, v}, options);
  Arguments arguments;
  arguments.tensor(o).tensor(lse).tensor(parts).tensor(tops).table(options.lengths, 1);
  arguments.add({problem.keys, problem.value_features, problem.nonzero_scale(), plan.splits});
  kernel_for(problem, "attention.tc", "merge", {1, 1}, {{"OUT", f32}, {"KEEPS_LSE", lse.has_value()}})
      .launch(stream, {problem.queries, problem.heads, problem.batches}, arguments.list());
}

}  // namespace

std::size_t attention_workspace(Device device, const TensorView& q, const TensorView& k, const TensorView& v,
                                const AttentionOptions& options) {
  return ForwardPlan(Problem(device, q, k, v, options), options.key_splits).scratch.bytes();
}

void attention(const Stream& stream, const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
               const AttentionOptions& options) {
  const auto describe_call = [&](const auto& add) {
    add("out", o);
    describe(q, k, v, options, add);
  };
  runtime::run_operator("attention", stream, options.workspace, describe_call,
                        [&] { plan_call(stream, o, q, k, v, options); });
}

}  // namespace tw
