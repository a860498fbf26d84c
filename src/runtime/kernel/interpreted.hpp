#pragma once

#include "runtime/compile/program.hpp"

namespace tw::runtime {

/// Runs a launch that is meant for `stream` on the interpreter. A tensor that is not in the host's memory is copied
/// there, and back if the kernel may write it, also when the kernel fails.
void interpret(Program& program, const Signature& signature, const Stream& stream, const GridSize& grid,
               const Arguments& arguments);

}  // namespace tw::runtime
