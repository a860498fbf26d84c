#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// On Hopper, a tile of 128 x 128 that asks for so many warps gets two crews of them.
inline constexpr int kWarpsOfCrew = 4;

/// What multiplies a problem's operands on a GPU.
enum class Multiplier { TensorCores, Doubles, Scalar };
Multiplier multiplier_of(const GemmProblem& problem);

inline bool is_for_hopper(const GemmProblem& problem) { return problem.device.compute_capability() == 90; }

/// As CostModel::tiles. Untuned, they depend on n but never on m, so that a sweep of m meets at most these.
std::vector<GemmTile> gpu_tiles(const GemmProblem& problem, bool unpacks_in_loop, bool is_tuning);

}  // namespace tw::ops
