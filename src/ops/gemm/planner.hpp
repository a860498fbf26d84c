// Chooses how to compute a product, from a model of its cost.
#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// How a configuration divides a problem. Tiles are numbered within one matrix of the batch.
struct Division {
  Division(const GemmProblem& problem, const GemmConfig& config);

  std::int64_t tiles_down;
  std::int64_t tiles_across;
  std::int64_t steps;        ///< Along the whole of k.
  std::int64_t slice_steps;  ///< In one slice.
  std::int64_t slices;
  std::int64_t whole_tiles;  ///< The first tiles, which are not split.
  std::int64_t split_tiles;
  std::int64_t all_tiles;    ///< Of the whole batch. With groups of rows, the most that there may be.
  double likely_tiles_down;  ///< With groups of rows, those of all groups together.
  double likely_tiles;
};

/// How fast a kernel can load an operand as it lies.
enum class Feed {
  Best,
  Unaligned,  ///< Contiguous along a side, but in runs that are not aligned to 16 bytes.
  Crosswise,  ///< Contiguous along the side that the multiplier does not want.
  Gathered,
};

/// For these, `factor` is a member of `problem`.
Feed feed_of(const GemmProblem& problem, const Factor& factor);
/// The power of two, in bytes, on which all its contiguous runs start.
std::int64_t alignment_of(const GemmProblem& problem, const Factor& factor);
/// Whether the kernels cannot read the operand as it is stored.
bool must_repack(const GemmProblem& problem, const Factor& factor);

struct Estimate {
  GemmConfig config;
  double seconds;
};

/// Every configuration that suits the options, the cheapest first. With `is_tuning` there are more tiles.
std::vector<Estimate> rank_configs(const GemmProblem& problem, const GemmOptions& options, bool is_tuning);
GemmConfig choose_config(const GemmProblem& problem, const GemmOptions& options);

/// A caller's configuration, with what the problem forces. Throws a CallError if its numbers make no sense.
GemmConfig fit_config(const GemmProblem& problem, GemmConfig config);

/// What the planner knows of a kind of device.
class CostModel {
 public:
  virtual ~CostModel() = default;
  /// The planner's own tiles are few, since each is a kernel to compile.
  virtual std::vector<GemmTile> tiles(const GemmProblem& problem, bool unpacks_in_loop, bool is_tuning) const = 0;
  /// How many programs run at once.
  virtual std::int64_t wave(const GemmProblem& problem, const GemmTile& tile) const = 0;
  /// Each tile must pass, unsplit, with some repacking.
  virtual bool is_worth_weighing(const GemmProblem& problem, const GemmConfig& config) const = 0;
  virtual double seconds(const GemmProblem& problem, const GemmConfig& config) const = 0;
};

const CostModel& gpu_cost_model();
const CostModel& cpu_cost_model();

}  // namespace tw::ops
