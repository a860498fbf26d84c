#pragma once

#include "ir/ir.hpp"

namespace tw::runtime {

/// Throws a CompileError at the operation from which on a C compiler or NVRTC would need minutes. Their time grows
/// faster than a function does.
void require_compilable_size(const ir::Function& optimized);

}  // namespace tw::runtime
