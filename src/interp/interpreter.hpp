#pragma once

#include <span>

#include "ir/ir.hpp"
#include "target/launch_plan.hpp"

namespace tw::interp {

/// Runs every program of the grid on host memory, one after another, on the calling thread. Given a way to name
/// addresses, it throws a KernelError at the first race between two programs.
void run(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments,
         const std::function<std::string(Bits address)>* name_of_address = nullptr);

/// Only one of them.
void run_program(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments,
                 const GridSize& program);

}  // namespace tw::interp
