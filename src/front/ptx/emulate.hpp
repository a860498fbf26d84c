#pragma once

#include "front/emitter.hpp"

namespace tw::front {

/// The function for a device that cannot assemble PTX: arithmetic in inline PTX becomes ordinary IR. Any other
/// instruction, such as one that reads memory, a clock or another thread, is a KernelError.
ir::Function emulate_inline_ptx(const ir::Function& function);

/// The results of one such operation, for other operands, which have the shape of `tile`.
ir::Values emulate_inline_ptx(Emitter& emit, const ir::Op& op, const ir::Values& operands, const ir::Type& tile);

}  // namespace tw::front
