#pragma once

#include "ops/gemm/problem.hpp"

namespace tw::ops {

/// The tile of kernels/gemm_one_row.tc, if that can compute the product. No other way is then faster.
std::optional<GemmTile> one_row_tile(const GemmProblem& problem);

}  // namespace tw::ops
