#include <algorithm>

#include "ops/attention/sweep.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops::attn;

constexpr int kMaxSplits = 256;
constexpr int kCpuKeys = 128;
/// With few features the softmax takes as long as the products, and a third warpgroup hides more of it.
constexpr Tiling kThreeOnMultiprocessor = {.queries = 64, .keys = 128, .warps = 4, .stages = 2};

/// `rows` are those that a sequence has for a head of the grid.
Tiling choose_tiling(const Problem& problem, std::int64_t rows) {
  const int arch = problem.arch();
  const int width = padded(std::max(problem.features, problem.value_features));
  const bool is_wide = width > 128;
  // On a CPU the scores of a few queries then stay in registers.
  if (arch == 0 && rows <= 4) return {rows <= 1 ? 1 : (rows <= 2 ? 2 : 4), 16};
  if (arch == 0 && problem.is_latent()) return {16, 32};
  if (arch == 0) return {rows <= 8 ? 8 : (rows <= 64 ? 64 : 256), kCpuKeys};
  if (problem.is_latent() && problem.dtype == f32) return {8, 8, 4};
  // Each of two warpgroups holds half of a row's sums.
  if (problem.is_latent() && arch == 90 && rows > 16 && !is_fp8(problem.k.dtype())) return {64, 32, 8};
  if (problem.is_latent()) return {16, arch == 90 ? 32 : 16, 4};
  if (problem.dtype == f32) return {rows <= 16 ? 16 : 32, 32, 4};
  // So few rows take mma.sync, for which fp8 is widened in registers.
  if (is_fp8(problem.k.dtype()) && rows <= 16) return {16, is_wide ? 32 : 64, 4};
  // Widened fp8 takes room beside the stages, and two small programs let one widen while the other multiplies.
  if (arch != 90 || is_fp8(problem.k.dtype()))
    return {rows <= 64 || is_wide ? 64 : 128, is_wide ? 32 : 64, rows <= 64 || is_wide ? 4 : 8};
  if (rows <= 16 && !is_wide) return {16, 128, 4};
  if (width <= 64 && rows > 256) return kThreeOnMultiprocessor;
  return {rows <= 64 ? 64 : 128, is_wide ? 64 : 128, rows <= 64 ? 4 : 8};
}

/// The count that finishes first, where a program costs its steps and `overhead` more for its start and its merge.
std::int64_t choose_splits(std::int64_t programs, std::int64_t steps, int multiprocessors, int overhead) {
  if (programs == 0 || programs >= std::int64_t{4} * multiprocessors) return 1;
  const auto cost = [&](std::int64_t splits) {
    return cdiv(programs * splits, multiprocessors) * (cdiv(steps, splits) + overhead) + (splits > 1 ? overhead : 0);
  };
  std::int64_t best = 1;
  for (std::int64_t splits = 2; splits <= std::min<std::int64_t>({steps, multiprocessors, kMaxSplits}); ++splits) {
    if (cost(splits) * 21 < cost(best) * 20) best = splits;
  }
  return best;
}

Sweep::Shape choose_shape(const Problem& problem) {
  const AttentionOptions& options = problem.options;
  if (options.key_splits < 0 || options.key_splits > kMaxSplits) {
    refuse("'key_splits' is {}, but must be 1 to {}, or 0 for the library's choice", options.key_splits, kMaxSplits);
  }
  const bool is_general = problem.attempt.is_general;
  // Only the device knows how long each packed sequence is, and any of them may have a single query.
  const bool folds_heads = problem.group > 1 && (problem.queries < 64 || options.query_starts) && !is_general;
  const std::int64_t fold = folds_heads ? problem.group : 1;
  const auto for_each_sequence = [&](std::int64_t tokens, const std::optional<TensorView>& starts) {
    return starts ? cdiv(tokens, std::max<std::int64_t>(problem.batches, 1)) : tokens;
  };
  const std::int64_t rows = for_each_sequence(problem.queries, options.query_starts) * fold;
  const Tiling tiling = choose_tiling(problem, is_general ? 64 : rows);

  std::int64_t splits = is_general ? 1 : options.key_splits;
  if (splits == 0) {
    std::int64_t keys = for_each_sequence(problem.keys, options.key_starts);
    if (options.window.left) keys = std::min(keys, std::min(*options.window.left, keys) + rows / fold);
    const std::int64_t steps = cdiv(keys, problem.arch() == 0 ? kCpuKeys : tiling.keys);
    // The parts' traffic grows with the queries, and soon outweighs an even share of the keys.
    const std::int64_t tiles = cdiv(rows, tiling.queries);
    // Such programs compute for so long that it takes two on a multiprocessor to keep its memory busy.
    const bool come_in_twos = tiling.warps == 4 && (problem.is_latent() || is_fp8(problem.k.dtype()));
    const int places = problem.attempt.multiprocessors * (come_in_twos ? 2 : 1);
    // A CPU has no pipeline to fill, and the parts of a few queries are small.
    const int overhead = problem.arch() == 0 && rows <= 4 ? 1 : 4;
    splits = tiles > 2 ? 1 : choose_splits(tiles * (problem.heads / fold) * problem.batches, steps, places, overhead);
  }
  return {.tiling = tiling,
          .key_width = padded(std::min(problem.features, kMaxValueFeatures)),
          .folds_heads = folds_heads,
          // The loop over a pair would take the third program's registers.
          .may_take_pairs = tiling != kThreeOnMultiprocessor,
          .splits = splits};
}

/// Members point at each other, so it stays where it is made.
class ForwardPlan {
 public:
  explicit ForwardPlan(const Problem& problem)
      : problem_(problem),
        expressions_(problem, false),
        shape_(choose_shape(problem)),
        sweep_(problem, expressions_, shape_, layout_) {
    if (shape_.splits == 1) return;
    const std::int64_t rows = places() * problem.heads * problem.queries;
    parts_ = layout_.add(rows * problem.value_features * sizeof(float));
    tops_ = layout_.add(rows * 2 * sizeof(float));
  }
  ForwardPlan(const ForwardPlan&) = delete;
  ForwardPlan& operator=(const ForwardPlan&) = delete;

  std::size_t workspace_bytes() const { return layout_.bytes(); }

  void queue(const TensorView& o, const std::optional<TensorView>& lse) const {
    const ops::Scratch scratch(problem_.stream, layout_.bytes());
    sweep_.prepare(scratch);
    if (shape_.splits == 1) return attend(scratch, o, lse);

    const TensorView parts =
        scratch.tensor(parts_, f32, {places(), problem_.heads, problem_.queries, problem_.value_features});
    const TensorView tops = scratch.tensor(tops_, f32, {places(), problem_.heads, problem_.queries, 2});
    attend(scratch, parts, tops);
    Arguments arguments;
    arguments.tensor(o).tensor(lse).tensor(parts).tensor(tops).table(problem_.options.sinks, 1);
    arguments.add({problem_.value_features, problem_.softmax_scale(), shape_.splits});
    sweep_.kernel("attention.tc", "merge", {1, 1}, {{"OUT", f32}, {"KEEPS_LSE", lse.has_value()}}, /*is_sequel=*/true)
        .launch(problem_.stream, {problem_.queries, problem_.heads, o.shape()[0]}, arguments.list());
  }

 private:
  std::int64_t places() const { return shape_.splits * problem_.q.shape()[0]; }

  /// With fewer features it is better to load them twice: the last product of a step can then wait for the next.
  bool values_are_keys() const {
    const TensorView& k = problem_.k;
    return problem_.is_latent() && !problem_.attempt.is_general && k.data() == problem_.v.data() &&
           k.strides() == problem_.v.strides() && problem_.value_features <= problem_.features &&
           padded(problem_.value_features) == shape_.key_width;
  }

  void attend(const ops::Scratch& scratch, const TensorView& o, const std::optional<TensorView>& lse) const {
    const AttentionOptions& options = problem_.options;
    Arguments arguments;
    arguments.tensor(o).tensor(lse).tensor(problem_.q).tensor(problem_.k).tensor(problem_.v);
    arguments.table(options.page_table, 2).add({problem_.k.shape()[0]}).table(options.sinks, 1);
    for (const TensorView* scales : {tensor_in(options.k_scale), tensor_in(options.v_scale)}) {
      arguments.table(scales != nullptr ? std::optional(scales->broadcast({problem_.key_heads})) : std::nullopt, 1);
    }
    arguments.add({shape_.splits, sweep_.split_step()});
    const std::int64_t tail = problem_.features - shape_.key_width;
    sweep_.launch(scratch, "attention.tc", "attend",
                  {{"OUT", o.dtype()},
                   {"PAGE", problem_.page_size},
                   {"D_TAIL", tail > 0 ? padded(tail) : 0},
                   {"VALUES_ARE_KEYS", values_are_keys() ? 1 : 0},
                   {"RESCALES_QUERIES", problem_.rescales_queries()},
                   {"HAS_K_SCALES", tensor_in(options.k_scale) != nullptr},
                   {"HAS_V_SCALES", tensor_in(options.v_scale) != nullptr},
                   {"SCALES_VALUES", options.v_scale || options.dropout > 0},
                   {"KEEPS_LSE", lse.has_value()},
                   {"SCALE_IS_NEGATIVE", problem_.softmax_scale() < 0}},
                  arguments);
  }

  const Problem& problem_;
  Expressions expressions_;
  Sweep::Shape shape_;
  ops::ScratchLayout layout_;
  Sweep sweep_;
  std::size_t parts_ = 0;
  std::size_t tops_ = 0;  ///< Each part's top score and total.
};

void plan_call(const Stream& stream, const TensorView& given_o, const TensorView& q, const TensorView& k,
               const TensorView& v, const AttentionOptions& options) {
  const Problem problem(stream, q, k, v, options);
  const TensorView o = problem.like_queries(given_o, problem.dtype, problem.value_features, "out");
  std::optional<TensorView> lse;
  if (options.log_sum_exp) lse = problem.like_queries(*options.log_sum_exp, f32, 0, "log_sum_exp");
  problem.require_separate({{"out", o}, {"log_sum_exp", lse}}, {});
  const ForwardPlan plan(problem);
  if (o.size() > 0) plan.queue(o, lse);
}

}  // namespace

std::size_t attention_workspace(Device device, const TensorView& q, const TensorView& k, const TensorView& v,
                                const AttentionOptions& options) {
  const Problem problem(device, q, k, v, options);
  return ForwardPlan(problem).workspace_bytes();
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
