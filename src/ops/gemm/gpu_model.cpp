#include <algorithm>

#include "ops/gemm/planner.hpp"

namespace tw::ops {
namespace {

class GpuModel final : public CostModel {
 public:
  std::vector<GemmTile> tiles(const GemmProblem& problem, bool unpacks_in_loop, bool) const override {
    const DType type = problem.a.multiplied_as;
    const int k = 128 / size_of(type);
    if (unpacks_in_loop) return {{16, 64, 128}};
    if (size_of(type) == 8) return {{32, 32, 16}, {64, 64, 16}, {128, 64, 16}};
    if ((size_of(type) == 4 && !problem.allows_tf32) || type == i16)
      return {{32, 32, 32}, {64, 64, 32}, {128, 128, 32}};
    return {{16, 64, 2 * k}, {64, 64, k}, {64, 128, k}, {128, 128, k}, {128, 256, k}};
  }

  std::int64_t wave(const GemmProblem& problem, const GemmTile&) const override {
    return problem.device.multiprocessors();
  }

  bool is_worth_weighing(const GemmProblem&, const GemmConfig&) const override { return true; }
  double seconds(const GemmProblem& problem, const GemmConfig& config) const override {
    const Division at(problem, config);
    const GemmTile& tile = config.tile;
    double step = tile.k * std::max(tile.m * tile.n / 2.8e12, (tile.m + tile.n) * 2 / 60e9);
    if (!config.repacks_a && feed_of(problem, problem.a) != Feed::Best) step *= 5;
    if (!config.repacks_b && feed_of(problem, problem.b) != Feed::Best) step *= 5;
    const auto waves = [&](std::int64_t programs) { return cdiv(programs * problem.batches(), wave(problem, tile)); };
    double total = waves(at.whole_tiles) * (at.steps * step + 1e-6);
    if (at.split_tiles > 0) total += 6e-6 + waves(at.split_tiles * at.slices) * (at.slice_steps * step + 1e-6);
    if (config.repacks_a) total += 3e-6 + problem.m * problem.k * 4 / 2.5e12;
    if (config.repacks_b) total += 3e-6 + problem.n * problem.k * 4 / 2.5e12;
    return total;
  }
};

}  // namespace

const CostModel& gpu_cost_model() {
  static const GpuModel model;
  return model;
}

}  // namespace tw::ops
