#include "ops/gemm/tuning.hpp"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <mutex>

#include "ops/gemm/product.hpp"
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

tuning::Subject subject_of(const GemmProblem& problem, const GemmOptions& options) {
  return {"gemm", problem.epilogue.source(),
          fmt::format("{}x{}x{} {}={} a={} b={} d={}{}{} split_k={}{}", problem.m, problem.n, problem.k,
                      problem.is_grouped() ? "groups" : "batches", problem.batches(), describe(problem, problem.a),
                      describe(problem, problem.b), name_of(problem.epilogue.d.dtype()),
                      problem.allows_tf32 ? " tf32" : "", problem.is_row_invariant ? " row_invariant" : "",
                      options.split_k, options.split_k_mode == SplitKMode::Serial ? " serial" : "")};
}

/// Returns the winner, and whether it is final.
std::pair<GemmConfig, bool> measure(const Stream& stream, const GemmProblem& problem, const GemmOptions& options,
                                    tuning::Subject subject) {
  tuning::Problem contest{.subject = std::move(subject), .written = {tuning::region_of(problem.epilogue.d)}};
  for (const EpilogueOutput& output : problem.epilogue.outputs)
    contest.written.push_back(tuning::region_of(output.tensor));
  const std::vector<Estimate> ranked = rank_configs(problem, options, true);
  std::deque<Product> products;
  for (const auto& [config, seconds] : ranked) {
    if (products.size() == kMostCandidates || seconds > kMostSlowdown * ranked.front().seconds) break;
    const Product& product = products.emplace_back(problem, config);
    contest.candidates.push_back(
        {config.to_string(), [&product] { product.prepare(); }, [&product, &stream] { product.launch(stream, {}); }});
  }
  const tuning::Choice choice = tuning::choose(stream, contest);
  return {ranked[choice.index].config, choice.origin != tuning::Choice::Origin::Provisional};
}

}  // namespace

GemmConfig tuned_config(const Stream& stream, const GemmProblem& problem, const GemmOptions& options) {
  // What a product in arrays writes is not known here, so it could not be put back.
  if (problem.arrays || problem.epilogue.d.size() == 0) return choose_config(problem, options);

  static std::mutex mutex;
  static auto* known = new std::map<std::string, GemmConfig>;
  const tuning::Subject subject = subject_of(problem, options);
  const std::string key = fmt::format("{} {}\n{}", problem.device.name(), subject.key, subject.identity);
  {
    const std::lock_guard lock(mutex);
    if (const auto found = known->find(key); found != known->end()) return fit_config(problem, found->second);
  }
  const auto [config, is_final] = measure(stream, problem, options, subject);
  const std::lock_guard lock(mutex);
  if (is_final) known->emplace(key, config);
  return config;
}

}  // namespace tw::ops
