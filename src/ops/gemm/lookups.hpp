// The host's side of kernels/gemm_lookups.tc.
#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// For a kernel whose tiles of D have so many columns.
Constants lookup_constants(const GemmProblem& problem, int columns);
/// `launch` is as for `append_matrices`.
void append_lookups(std::vector<Arg>& args, const GemmProblem& problem, std::int64_t launch);

}  // namespace tw::ops
