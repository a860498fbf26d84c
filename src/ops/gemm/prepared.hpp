#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// `best`, unless compiling is frozen and its kernels were not prepared: the size may be a new one, or the bundle from
/// another machine. Then the cheapest configuration whose kernels were stands in, but not for the caller's own.
GemmConfig prepared_config(const GemmProblem& problem, const GemmOptions& options, const GemmConfig& best);

/// Queues the product with that configuration.
void launch_prepared(const Stream& stream, const GemmProblem& problem, const GemmOptions& options,
                     const GemmConfig& best);

}  // namespace tw::ops
