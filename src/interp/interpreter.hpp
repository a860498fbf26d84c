#pragma once

#include <span>

#include "ir/ir.hpp"
#include "target/launch_plan.hpp"

namespace tw::interp {

/// Runs every program of the grid on host memory, one after another, on the calling thread.
void run(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments);

}  // namespace tw::interp
