// The host's side of passes/bounds.hpp.
#pragma once

#include "ir/ir.hpp"
#include "runtime/devices/backend.hpp"

namespace tw::runtime {

/// Whether TILEWRIGHT_CHECKED is on.
bool checks_every_kernel();

/// passes::check_accesses. Throws a KernelError if a launch would have no room for the further arguments.
ir::Function with_checks(const ir::Function& lowered);

/// An executable that passes `loaded` the bounds of each of the pointers of `lowered`.
std::unique_ptr<Executable> with_bounds(std::unique_ptr<Executable> loaded, const ir::Function& lowered);

}  // namespace tw::runtime
