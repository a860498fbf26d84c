#include "ops/gemm/tuning.hpp"

#include <fmt/format.h>

#include "ops/gemm/product.hpp"
#include "runtime/plans/operator.hpp"
#include "runtime/tuning/choose.hpp"

namespace tw::ops {
namespace {

constexpr std::size_t kMostCandidates = 12;
/// The model is seldom out by this much.
constexpr double kMostSlowdown = 1.5;

std::string describe(const GemmProblem& problem, const Factor& factor) {
  return fmt::format("{}{}:{}{}", name_of(factor.view.dtype()), factor.packing == GemmPacking::None ? "" : " packed",
                     column_stride_of(factor.view) == 1 ? "k" : "mn",
                     feed_of(problem, factor) == Feed::Best ? "" : " slow");
}

/// Empty for a plain product.
std::string describe_loop(const GemmProblem& problem) {
  if (problem.block_scales) return fmt::format(" scale_block={}", problem.block_scales->block);
  return problem.packed ? fmt::format(" {} group={}", name_of(problem.packed->form.format), problem.packed->form.group)
                        : "";
}

tuning::Subject subject_of(const GemmProblem& problem, const GemmOptions& options) {
  return {
      "gemm", problem.epilogue.source(),
      fmt::format("{}x{}x{} {}={} a={} b={} d={}{}{} split_k={}{}{}", problem.m, problem.n, problem.k,
                  problem.is_grouped() ? "groups" : "batches", problem.batches(), describe(problem, problem.a),
                  describe(problem, problem.b), name_of(problem.epilogue.d.dtype()), problem.allows_tf32 ? " tf32" : "",
                  problem.is_row_invariant ? " row_invariant" : "", options.split_k,
                  options.split_k_mode == SplitKMode::Serial ? " serial" : "", describe_loop(problem))};
}

}  // namespace

GemmConfig tuned_config(const Stream& stream, const GemmProblem& problem, const GemmOptions& options) {
  // What a product in arrays writes is not known here, so it could not be put back.
  if (problem.arrays || problem.epilogue.d.size() == 0) return choose_config(problem, options);

  tuning::Problem contest{.subject = subject_of(problem, options), .written = {tuning::region_of(problem.epilogue.d)}};
  for (const EpilogueOutput& output : problem.epilogue.outputs)
    contest.written.push_back(tuning::region_of(output.tensor));
  const std::vector<Estimate> ranked = rank_configs(problem, options, true);
  for (const auto& [config, seconds] : ranked) {
    if (contest.candidates.size() == kMostCandidates || seconds > kMostSlowdown * ranked.front().seconds) break;
    const Product product(problem, config);
    const auto plan =
        std::make_shared<runtime::Recording>(runtime::record_operator(stream, [&] { product.queue(stream); }));
    contest.candidates.push_back({config.to_string(), [plan, &stream] { plan->prepare(runtime::backend_of(stream)); },
                                  [plan, &stream] { plan->queue(stream); }});
  }
  // The candidates run for real, unless the call itself is being recorded.
  runtime::Recorder& recorder = *runtime::this_thread.recorder;
  const runtime::Override suspended(runtime::this_thread.recorder, recorder.outer());
  const runtime::Override own_memory(runtime::this_thread.workspace_source, nullptr);
  const tuning::Choice choice = tuning::choose(stream, contest);
  recorder.recording().is_provisional = choice.origin == tuning::Choice::Origin::Provisional;
  return ranked[choice.index].config;
}

}  // namespace tw::ops
