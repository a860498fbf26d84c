#include <algorithm>
#include <cmath>

#include "ops/attention/sweep.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using namespace ops::attn;

constexpr std::string_view kFile = "attention_backward.tc";

bool is_wide(const Problem& problem) { return std::max(problem.features, problem.value_features) > 128; }

/// Any others take registers.
bool has_plain_scores(const Problem& problem) {
  return !problem.changes_scores() && problem.options.mask.empty() && problem.options.dropout == 0;
}

/// The least that fills a tensor core, which is all that fits beside so many features.
Tiling latent_tiling(const Problem& problem) {
  const int side = problem.dtype == f32 ? 8 : 16;
  return {side, side, problem.arch() == 0 ? 0 : 8, problem.arch() == 0 ? 0 : 1};
}

/// For the kernel that owns keys. The other swaps the two sides.
Tiling key_tiling(const Problem& problem) {
  if (problem.is_latent()) return latent_tiling(problem);
  if (problem.arch() == 0) return {128, 256};
  if (problem.dtype == f32) return {16, is_wide(problem) ? 16 : 32, 4};
  if (problem.arch() != 90) return {32, is_wide(problem) ? 32 : 64, 4};
  if (is_wide(problem)) return {32, 64, 8};
  return {has_plain_scores(problem) && std::max(problem.features, problem.value_features) <= 64 ? 128 : 64, 128, 8};
}

Tiling query_tiling(const Problem& problem) {
  Tiling tiling = key_tiling(problem);
  std::swap(tiling.queries, tiling.keys);
  // It has one tile of sums less, which leaves registers for more keys.
  if (problem.arch() == 90 && tiling.queries == 128 && has_plain_scores(problem)) tiling.keys = 128;
  return tiling;
}

/// Small, and with no ring of stages, so that programs which return at once cost little.
Tiling large_score_tiling(const Problem& problem) {
  if (problem.is_latent()) return latent_tiling(problem);
  if (problem.arch() == 0) return {64, 64};
  const int side = problem.dtype == f32 || is_wide(problem) ? 16 : 32;
  return {side, 2 * side, 4, 1};
}

/// The size from which a `log_sum_exp` is too coarse: a few of its roundings would show in the weights.
float large_logarithm(const Problem& problem) {
  // `find_starts` divides it by the scale, and the kernels multiply the scale by log2(e).
  const float scale = std::abs(problem.softmax_scale());
  if (scale < 1e-25F || scale > 1e25F) return 0;
  if (problem.dtype == f32) return 64;
  return problem.dtype == f16 ? 512 : 2048;
}

/// With the axes of the problem's own tensors.
struct Operands {
  TensorView dq;
  TensorView dk;
  TensorView dv;
  TensorView d_o;
  TensorView o;
  TensorView lse;
  std::optional<TensorView> d_lse;
  std::optional<TensorView> d_sinks;
  std::optional<TensorView> d_changed;
};

/// The side of the blocks in which the scores' gradients are kept. Every tiling's sides divide it.
std::int64_t block_of(const Problem& problem) {
  return std::max(key_tiling(problem).queries, key_tiling(problem).keys);
}

/// The sequences and key heads whose scores' gradients are kept at one time.
struct Chunk {
  std::int64_t batches = 0;
  std::int64_t key_heads = 0;
  std::size_t bytes = 0;  ///< 0 if none are kept.
};

Chunk choose_chunk(const Problem& problem) {
  const AttentionOptions& options = problem.options;
  // A chunk's kernels count batches and heads from its own first, which an expression or dropout would see.
  const bool may_slice = options.score.empty() && options.mask.empty() && options.dropout == 0 && !problem.is_packed();
  if (options.score_buffer_bytes == 0 || !may_slice) return {};
  if (problem.attempt.is_general || problem.q.size() == 0 || problem.keys == 0) return {};
  const std::int64_t block = block_of(problem);
  const std::size_t for_key_head =
      round_up(problem.queries, block) * round_up(problem.keys, block) * problem.group * size_of(problem.dtype);
  const auto most = static_cast<std::int64_t>(options.score_buffer_bytes / for_key_head);
  if (most == 0) return {};
  const auto even_share = [](std::int64_t all, std::int64_t limit) { return cdiv(all, cdiv(all, limit)); };
  const std::int64_t key_heads = even_share(problem.key_heads, most);
  const std::int64_t batches = even_share(problem.batches, std::max<std::int64_t>(most / problem.key_heads, 1));
  return {batches, key_heads, batches * key_heads * for_key_head};
}

/// Members point at each other, so it stays where it is made.
class BackwardPlan {
 public:
  explicit BackwardPlan(const Problem& problem)
      : problem_(problem),
        expressions_(problem, true),
        rows_(problem.q.size() / problem.features),
        score_start_(layout_.add(rows_ * sizeof(float))),
        slope_start_(layout_.add(rows_ * sizeof(float))),
        totals_(layout_.add(rows_ * sizeof(float))),
        by_keys_(problem, expressions_, {key_tiling(problem), padded(problem.features), true}, layout_),
        by_queries_(problem, expressions_, {query_tiling(problem), padded(problem.features)}, layout_),
        chunk_(choose_chunk(problem)),
        d_scores_(layout_.add(chunk_.bytes)) {}
  BackwardPlan(const BackwardPlan&) = delete;
  BackwardPlan& operator=(const BackwardPlan&) = delete;

  std::size_t workspace_bytes() const { return rows_ > 0 ? layout_.bytes() : 0; }

  void queue(const Operands& given) const {
    const ops::Scratch scratch(problem_.stream, layout_.bytes());
    find_starts(scratch, given);
    // The kernels do not visit the tiles that are hidden.
    if (given.d_changed) fill(problem_.stream, *given.d_changed, Distribution::sequential(0, 0));
    if (chunk_.bytes == 0) {
      const auto launch = [&](const Sweep& sweep, std::string_view name, const Arguments& outputs) {
        sweep.prepare(scratch);
        sweep.launch(scratch, kFile, name,
                     {{"KEEPS_D_SCORES", false}, {"GIVES_D_CHANGED", given.d_changed.has_value()}},
                     with_inputs(scratch, outputs, problem_, given.d_o, 0));
      };
      launch(by_keys_, "key_gradients", Arguments().tensor(given.dk).tensor(given.dv).add({nullptr}));
      launch(by_queries_, "query_gradients", Arguments().tensor(given.dq).tensor(given.d_changed));
    }
    for (std::int64_t batch = 0; chunk_.bytes > 0 && batch < problem_.batches; batch += chunk_.batches) {
      for (std::int64_t head = 0; head < problem_.key_heads; head += chunk_.key_heads)
        queue_chunk(scratch, given, batch, head);
    }
    redo_large_scores(scratch, given);
  }

 private:
  TensorView for_rows(const ops::Scratch& scratch, std::size_t offset) const {
    return scratch.tensor(offset, f32, {rows_});
  }

  /// Appends INPUTS up to the problem, which is that of the rows from `first_row` on.
  Arguments with_inputs(const ops::Scratch& scratch, Arguments outputs, const Problem& part, const TensorView& d_o,
                        std::int64_t first_row) const {
    outputs.tensor(d_o).tensor(part.q).tensor(part.k).tensor(part.v);
    return outputs.add({for_rows(scratch, score_start_).slice(0, first_row, rows_),
                        for_rows(scratch, slope_start_).slice(0, first_row, rows_), part.scale});
  }

  void queue_chunk(const ops::Scratch& scratch, const Operands& given, std::int64_t batch,
                   std::int64_t key_head) const {
    const std::int64_t end_batch = std::min(batch + chunk_.batches, problem_.batches);
    const std::int64_t end_head = std::min(key_head + chunk_.key_heads, problem_.key_heads);
    const auto own = [&](const TensorView& tensor) {
      const std::int64_t group = tensor.shape()[1] / problem_.key_heads;
      return tensor.slice(0, batch, end_batch).slice(1, key_head * group, end_head * group);
    };
    AttentionOptions options = problem_.options;
    options.sinks.reset();
    if (options.lengths) options.lengths = options.lengths->slice(0, batch, end_batch);
    const Problem part(problem_.stream, own(problem_.q), own(problem_.k), own(problem_.v), options);
    const TensorView d_scores =
        scratch.tensor(d_scores_, part.dtype, {static_cast<std::int64_t>(chunk_.bytes) / size_of(part.dtype)});
    const std::int64_t first_row = (batch * problem_.heads + key_head * problem_.group) * problem_.queries;
    const auto launch = [&](const Sweep::Shape& shape, std::string_view name, Arguments outputs) {
      ops::ScratchLayout unused;
      Sweep(part, expressions_, shape, unused)
          .launch(scratch, kFile, name, {{"KEEPS_D_SCORES", true}, {"BLOCK", block_of(part)}},
                  with_inputs(scratch, outputs.add({d_scores}), part, own(given.d_o), first_row));
    };
    launch({key_tiling(part), padded(part.features), true}, "key_gradients",
           Arguments().tensor(own(given.dk)).tensor(own(given.dv)));
    launch({query_tiling(part), padded(part.features)}, "query_gradients_of_kept", Arguments().tensor(own(given.dq)));
  }

  void find_starts(const ops::Scratch& scratch, const Operands& given) const {
    constexpr int kRows = 32;
    const std::int64_t batches = problem_.q.shape()[0];
    const TensorView slope_start = for_rows(scratch, slope_start_);
    Arguments arguments;
    arguments.add({for_rows(scratch, score_start_), slope_start});
    arguments.tensor(given.d_o).tensor(given.o).tensor(given.lse).tensor(given.d_lse);
    arguments.add({problem_.queries, problem_.value_features, problem_.softmax_scale()});
    by_queries_.kernel(kFile, "find_starts", {kRows, 1}, {{"HAS_D_LSE", given.d_lse.has_value()}})
        .launch(problem_.stream, {cdiv(problem_.queries, kRows), problem_.heads, batches}, arguments.list());
    if (!given.d_sinks) return;
    Arguments of_sinks;
    of_sinks.table(given.d_sinks, 1).table(problem_.options.sinks, 1).tensor(given.lse);
    of_sinks.add({slope_start, batches, problem_.queries});
    by_queries_.kernel(kFile, "sink_gradients", {1, 1}, {}).launch(problem_.stream, problem_.heads, of_sinks.list());
  }

  /// Their tops and mean slopes take the places of the starts.
  void redo_large_scores(const ops::Scratch& scratch, const Operands& given) const {
    const Tiling small = large_score_tiling(problem_);
    const std::int64_t programs_for_head =
        cdiv(2 * problem_.attempt.multiprocessors, problem_.key_heads * std::max<std::int64_t>(problem_.batches, 1));
    const auto redo = [&](std::string_view name, Arguments outputs, std::int64_t tiles) {
      outputs.tensor(given.d_o).tensor(problem_.q).tensor(problem_.k).tensor(problem_.v);
      outputs.tensor(given.lse).tensor(given.d_lse).table(problem_.options.sinks, 1);
      outputs.add({for_rows(scratch, score_start_), for_rows(scratch, totals_), for_rows(scratch, slope_start_),
                   problem_.scale, large_logarithm(problem_)});
      by_queries_.launch_for_sequences(
          scratch, "attention_large_scores.tc", name, small, std::min(tiles, programs_for_head),
          {{"HAS_D_LSE", given.d_lse.has_value()}, {"GIVES_D_CHANGED", given.d_changed.has_value()}}, outputs);
    };
    redo("query_gradients", Arguments().tensor(given.dq).tensor(given.d_changed),
         cdiv(problem_.queries, small.queries) * problem_.group);
    redo("key_gradients", Arguments().tensor(given.dk).tensor(given.dv), cdiv(problem_.keys, small.keys));
  }

  const Problem& problem_;
  Expressions expressions_;
  ops::ScratchLayout layout_;
  std::int64_t rows_;
  std::size_t score_start_;
  std::size_t slope_start_;
  std::size_t totals_;
  Sweep by_keys_;
  Sweep by_queries_;
  Chunk chunk_;
  std::size_t d_scores_;
};

void plan_call(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o, const TensorView& o,
               const TensorView& q, const TensorView& k, const TensorView& v, const AttentionOptions& options) {
  if (options.page_table) refuse("the backward pass of attention takes no 'page_table'");
  if (options.k_scale || options.v_scale) refuse("the backward pass of attention takes no 'k_scale' or 'v_scale'");
  if (is_fp8(k.dtype())) refuse("'k' has the type {}, which has no backward pass", name_of(k.dtype()));
  if (!options.log_sum_exp) refuse("the backward pass of attention needs the forward pass's 'log_sum_exp'");
  const Problem problem(stream, q, k, v, options);
  Operands given{.dq = problem.like_queries(gradients.dq, problem.dtype, problem.features, "dq"),
                 .dk = problem.like_keys(gradients.dk, problem.features, "dk"),
                 .dv = problem.like_keys(gradients.dv, problem.value_features, "dv"),
                 .d_o = problem.like_queries(d_o, problem.dtype, problem.value_features, "d_o"),
                 .o = problem.like_queries(o, problem.dtype, problem.value_features, "o"),
                 .lse = problem.like_queries(*options.log_sum_exp, f32, 0, "log_sum_exp"),
                 .d_sinks = gradients.d_sinks,
                 .d_changed = gradients.d_scores};
  if (gradients.d_log_sum_exp) given.d_lse = problem.like_queries(*gradients.d_log_sum_exp, f32, 0, "d_log_sum_exp");
  if (given.d_sinks && !options.sinks) refuse("'d_sinks' is given, but there are no 'sinks'");
  if (given.d_sinks) require_tensor(stream, *given.d_sinks, options.sinks->dtype(), {problem.heads}, "d_sinks");
  if (given.d_changed) {
    if (options.score.empty() || problem.is_packed())
      refuse("'d_scores' needs a 'score', and sequences that are not packed");
    require_tensor(stream, *given.d_changed, f32, {problem.batches, problem.heads, problem.queries, problem.keys},
                   "d_scores");
  }
  problem.require_separate(
      {{"dq", given.dq}, {"dk", given.dk}, {"dv", given.dv}, {"d_sinks", given.d_sinks}, {"d_scores", given.d_changed}},
      {{"d_o", d_o}, {"o", o}, {"log_sum_exp", given.lse}, {"d_log_sum_exp", given.d_lse}});
  const BackwardPlan plan(problem);
  if (q.size() > 0) return plan.queue(given);
  for (const std::optional<TensorView>& gradient : {std::optional(given.dk), std::optional(given.dv), given.d_sinks}) {
    if (gradient) fill(stream, *gradient, Distribution::sequential(0, 0));
  }
}

}  // namespace

std::size_t attention_backward_workspace(Device device, const TensorView& q, const TensorView& k, const TensorView& v,
                                         const AttentionOptions& options) {
  const Problem problem(device, q, k, v, options);
  return BackwardPlan(problem).workspace_bytes();
}

void attention_backward(const Stream& stream, const AttentionGradients& gradients, const TensorView& d_o,
                        const TensorView& o, const TensorView& q, const TensorView& k, const TensorView& v,
                        const AttentionOptions& options) {
  const auto describe_call = [&](const auto& add) {
    const auto& [dq, dk, dv, d_sinks, d_log_sum_exp, d_scores] = gradients;
    add("dq", dq);
    add("dk", dk);
    add("dv", dv);
    add("d_sinks", d_sinks);
    add("d_log_sum_exp", d_log_sum_exp);
    add("d_scores", d_scores);
    add("d_o", d_o);
    add("o", o);
    describe(q, k, v, options, add);
  };
  runtime::run_operator("attention_backward", stream, options.workspace, describe_call,
                        [&] { plan_call(stream, gradients, d_o, o, q, k, v, options); });
}

}  // namespace tw
