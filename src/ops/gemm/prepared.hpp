#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// `best`, unless compiling is frozen and its kernels were not prepared. Then the cheapest configuration whose kernels
/// were stands in: the size may be a new one, or the bundle from a machine with more multiprocessors.
GemmConfig prepared_config(const GemmProblem& problem, const GemmOptions& options, const GemmConfig& best);

}  // namespace tw::ops
