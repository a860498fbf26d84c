#include <algorithm>

#include "ops/gemm/planner.hpp"

namespace tw::ops {
namespace {

class CpuModel final : public CostModel {
 public:
  std::vector<GemmTile> tiles(const GemmProblem& problem, bool, bool) const override {
    if (problem.device.kind() == Device::Kind::Interpreter) return {{32, 32, 32}};
    return {{16, 64, 128}, {128, 128, 128}, {256, 256, 128}, {512, 512, 128}};
  }

  std::int64_t wave(const GemmProblem& problem, const GemmTile&) const override {
    return problem.device.multiprocessors();
  }

  double seconds(const GemmProblem& problem, const GemmConfig& config) const override {
    const Division at(problem, config);
    const GemmTile& tile = config.tile;
    const double step = tile.k * (tile.m * tile.n / 45e9 + (tile.m + tile.n) / 3e9);
    const auto waves = [&](std::int64_t programs) { return cdiv(programs * problem.batches(), wave(problem, tile)); };
    double total = waves(at.whole_tiles) * (at.steps * step + 1e-6);
    if (at.split_tiles > 0) total += 1e-4 + waves(at.split_tiles * at.slices) * (at.slice_steps * step + 1e-6);
    return total + config.repacks_a + config.repacks_b;
  }
};

}  // namespace

const CostModel& cpu_cost_model() {
  static const CpuModel model;
  return model;
}

}  // namespace tw::ops
