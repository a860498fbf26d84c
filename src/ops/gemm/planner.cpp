#include "ops/gemm/planner.hpp"

#include <algorithm>

#include "ops/gemm/one_row.hpp"
#include "ops/gemm/repack.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

constexpr std::int64_t kMostSlices = 1024;
constexpr int kLongestTileSide = 4096;

const CostModel& model_for(const GemmProblem& problem) {
  return problem.is_for_gpu() ? gpu_cost_model() : cpu_cost_model();
}

std::int64_t pitch_of(const TensorView& view) {
  return column_stride_of(view) == 1 ? row_stride_of(view) : column_stride_of(view);
}

bool may_repack(const GemmProblem& problem, const Factor& factor) {
  return &factor == &problem.b ? !problem.packed : !problem.a_rows;
}

/// Those of the model that the kernels can take.
std::vector<GemmTile> tiles_for(const GemmProblem& problem, bool unpacks_in_loop, bool is_tuning) {
  std::vector<GemmTile> tiles;
  for (GemmTile tile : model_for(problem).tiles(problem, unpacks_in_loop, is_tuning)) {
    if (problem.block_scales) tile.k = problem.block_scales->block;
    if (tile.n % (16 * problem.halves()) == 0 && std::ranges::count(tiles, tile) == 0) tiles.push_back(tile);
  }
  return tiles;
}

class Search {
 public:
  Search(const GemmProblem& problem, const GemmOptions& options, bool is_tuning)
      : problem_(problem), options_(options), model_(model_for(problem)), is_tuning_(is_tuning) {
    if (options.split_k < 0) refuse("'split_k' is {}, which is negative", options.split_k);
  }

  template <class Visit>
  void run(Visit visit) const {
    for (const bool repacks_b : repackings(problem_.b)) {
      for (const GemmTile& tile : tiles_for(problem_, problem_.weights && !repacks_b, is_tuning_)) {
        for (const bool repacks_a : repackings(problem_.a)) {
          for_each_split({.tile = tile, .repacks_a = repacks_a, .repacks_b = repacks_b}, [&](const GemmConfig& config) {
            if (model_.is_worth_weighing(problem_, config)) visit(Estimate{config, model_.seconds(problem_, config)});
          });
        }
      }
    }
  }

 private:
  std::span<const bool> repackings(const Factor& factor) const {
    static constexpr bool kChoices[] = {false, true};
    if (must_repack(problem_, factor)) return std::span(kChoices).last(1);
    if (!may_repack(problem_, factor)) return std::span(kChoices).first(1);
    // Weights that were widened first would meet other tiles, whose slices of k end elsewhere.
    if (problem_.is_row_invariant && problem_.weights && &factor == &problem_.b) return std::span(kChoices).first(1);
    const bool may_gain = !problem_.is_for_gpu() || feed_of(problem_, factor) != Feed::Best ||
                          (factor.needs_conversion() && !problem_.is_complex());
    return std::span(kChoices).first(may_gain ? 2 : 1);
  }

  template <class Visit>
  void for_each_split(GemmConfig config, Visit visit) const {
    config.split_k_mode = problem_.splits_serially() ? SplitKMode::Serial : options_.split_k_mode;
    config.split_k = problem_.can_split() ? std::max(1, options_.split_k) : 1;
    const Division whole(problem_, config);
    config.split_k = static_cast<int>(whole.slices);
    visit(config);
    if (options_.split_k > 0 || options_.row_invariant || !problem_.can_split()) return;

    const std::int64_t wave = model_.wave(problem_, config.tile);
    const std::int64_t tiles = whole.all_tiles;
    config.splits_last_wave = tiles > wave && problem_.batches() == 1 && config.split_k_mode == SplitKMode::Parallel;
    const std::int64_t split = config.splits_last_wave ? tiles % wave : tiles;
    if (split == 0) return;
    // The counts worth trying fill one or two waves, or else half of one.
    std::int64_t previous = 1;
    for (const std::int64_t programs : {wave / 2, wave, 2 * wave}) {
      const std::int64_t wanted = std::min(programs / split, whole.steps / 2);
      const std::int64_t slices = wanted > 1 ? cdiv(whole.steps, cdiv(whole.steps, wanted)) : 1;
      if (slices <= previous) continue;
      config.split_k = static_cast<int>(previous = slices);
      visit(config);
    }
  }

  const GemmProblem& problem_;
  const GemmOptions& options_;
  const CostModel& model_;
  bool is_tuning_;
};

GemmConfig general_config(const GemmProblem& problem) {
  const std::vector<GemmTile> tiles = tiles_for(problem, problem.packed.has_value(), false);
  const auto middling = std::ranges::find_if(tiles, [](const GemmTile& tile) { return tile.m >= 64; });
  return fit_config(problem, {middling != tiles.end() ? *middling : tiles.front()});
}

}  // namespace

Division::Division(const GemmProblem& problem, const GemmConfig& config)
    : tiles_down(cdiv(problem.m, config.tile.m)),
      tiles_across(cdiv(problem.n, config.tile.n)),
      steps(cdiv(problem.k, config.tile.k)),
      slice_steps(cdiv(steps, std::min<std::int64_t>(config.split_k, kMostSlices))),
      slices(steps == 0 ? 1 : cdiv(steps, slice_steps)) {
  const std::int64_t tiles = tiles_down * tiles_across;
  split_tiles = slices > 1 ? tiles : 0;
  if (config.splits_last_wave) split_tiles %= model_for(problem).wave(problem, config.tile);
  whole_tiles = tiles - split_tiles;
  // Each group that has rows may end in a tile with one.
  const std::int64_t further_strips = std::max<std::int64_t>(std::min(problem.batches(), problem.m) - 1, 0);
  all_tiles = problem.group_sizes ? tiles + further_strips * tiles_across : tiles * problem.batches();
  // More likely it ends in one that is half full.
  const double groups = std::min(problem.batches(), problem.m);
  const double strips = std::max(groups, static_cast<double>(problem.m) / config.tile.m + groups / 2);
  likely_tiles_down = problem.group_sizes ? strips : tiles_down;
  likely_tiles = problem.group_sizes ? strips * tiles_across : all_tiles;
}

Feed feed_of(const GemmProblem& problem, const Factor& factor) {
  const bool is_along_k = column_stride_of(factor.view) == 1;
  if (!is_along_k && row_stride_of(factor.view) != 1) return Feed::Gathered;
  // The CPU's micro-kernel takes A by rows and B by columns.
  if (!problem.is_for_gpu()) return is_along_k == (&factor == &problem.a) ? Feed::Best : Feed::Crosswise;
  if (!is_along_k && (size_of(factor.multiplied_as) == 1 || problem.allows_tf32)) return Feed::Crosswise;
  return pitch_of(factor.view) > 0 && alignment_of(problem, factor) >= 16 ? Feed::Best : Feed::Unaligned;
}

std::int64_t alignment_of(const GemmProblem& problem, const Factor& factor) {
  const TensorView& view = factor.view;
  const std::int64_t size = size_of(view.dtype());
  std::int64_t bits = problem.arrays ? problem.arrays->alignment : reinterpret_cast<std::int64_t>(view.data());
  if (!problem.arrays || !problem.arrays->pitches) bits |= pitch_of(view) * size;
  for (const std::int64_t stride : batch_of(view.strides())) bits |= stride * size;
  return std::max(size, bits & -bits);
}

bool must_repack(const GemmProblem& problem, const Factor& factor) {
  const bool is_b = &factor == &problem.b;
  if (problem.is_complex()) return is_b || column_stride_of(factor.view) != 1 || problem.attempt.is_general;
  if (!is_b && problem.reorders_a()) return true;
  return factor.needs_conversion() && !(is_b && problem.can_unpack_in_loop());
}

std::vector<Estimate> rank_configs(const GemmProblem& problem, const GemmOptions& options, bool is_tuning) {
  std::vector<Estimate> estimates;
  Search(problem, options, is_tuning).run([&](const Estimate& estimate) { estimates.push_back(estimate); });
  std::stable_sort(estimates.begin(), estimates.end(),
                   [](const Estimate& a, const Estimate& b) { return a.seconds < b.seconds; });
  if (const auto tile = one_row_tile(problem)) estimates.insert(estimates.begin(), {{*tile}, estimates[0].seconds});
  return estimates;
}

GemmConfig choose_config(const GemmProblem& problem, const GemmOptions& options) {
  if (problem.attempt.is_general) return general_config(problem);
  return rank_configs(problem, options, false).front().config;
}

GemmConfig fit_config(const GemmProblem& problem, GemmConfig config) {
  if (config.tile == one_row_tile(problem)) return {config.tile};
  const auto fits = [](int side, int multiple) { return side > 0 && side <= kLongestTileSide && side % multiple == 0; };
  if (!fits(config.tile.m, 1) || !fits(config.tile.n, 16) || !fits(config.tile.k, 8)) {
    refuse("'config' is {}, but a tile's sides are from 1 to {}, with n a multiple of 16 and k of 8",
           config.to_string(), kLongestTileSide);
  }
  if (config.tile.n % (16 * problem.halves()) != 0)
    refuse("'config' is {}, but a gated tile's n must be a multiple of 32", config.to_string());
  if (problem.packed && (config.tile.k < 32 || !is_power_of_two(config.tile.k)))
    refuse("'config' is {}, but with packed weights its k must be a power of two from 32 on", config.to_string());
  if (problem.block_scales) config.tile.k = problem.block_scales->block;
  if (config.split_k < 1) refuse("'config' has {} slices of k, but needs at least one", config.split_k);
  config.repacks_a = config.repacks_a || must_repack(problem, problem.a);
  config.repacks_b = (config.repacks_b && may_repack(problem, problem.b)) || must_repack(problem, problem.b);
  if (problem.splits_serially()) config.split_k_mode = SplitKMode::Serial;
  config.split_k = problem.can_split() ? static_cast<int>(Division(problem, config).slices) : 1;
  config.splits_last_wave =
      config.splits_last_wave && config.split_k > 1 && config.split_k_mode == SplitKMode::Parallel;
  return config;
}

}  // namespace tw::ops
