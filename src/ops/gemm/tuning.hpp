#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// The fastest of the planner's likelier configurations. They are timed on `stream` if no result is remembered, and the
/// outputs are left as they were.
GemmConfig tuned_config(const Stream& stream, const GemmProblem& problem, const GemmOptions& options);

}  // namespace tw::ops
