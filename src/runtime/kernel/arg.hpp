#pragma once

#include "runtime/access.hpp"

namespace tw::runtime {

/// For messages: "the integer 3", "a buffer of f32".
std::string describe(const Arg& arg);

/// Empty if it is, or holds, a pointer.
std::optional<Constant> as_constant(const Arg& arg);

}  // namespace tw::runtime
