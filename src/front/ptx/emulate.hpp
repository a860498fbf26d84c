#pragma once

#include "ir/ir.hpp"

namespace tw::front {

bool has_inline_ptx(const ir::Function& function);

/// The function for a device that cannot assemble PTX: arithmetic in inline PTX becomes ordinary IR. Any other
/// instruction, such as one that reads memory, a clock or another thread, is a KernelError.
ir::Function emulate_inline_ptx(const ir::Function& function);

}  // namespace tw::front
