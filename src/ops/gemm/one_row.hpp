#pragma once

#include "ops/gemm/problem.hpp"
#include "ops/sources.hpp"

namespace tw::ops {

/// The tile of kernels/gemm_one_row.tc, if that can compute the product. Its warps are those of all its blocks.
std::optional<GemmTile> one_row_tile(const GemmProblem& problem);

/// Sets the constants and the hints of that tile's kernel.
void shape_for_one_row(const GemmProblem& problem, const GemmTile& tile, LibraryKernel& kernel);

}  // namespace tw::ops
