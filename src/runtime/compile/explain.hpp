#pragma once

#include "runtime/compile/codegen.hpp"

namespace tw::runtime {

/// What each source line became, and what the kernel uses. `assembled` is read only for a real GPU.
std::string explain(const Generated& generated, const Assembled& assembled, const Target& target);

}  // namespace tw::runtime
