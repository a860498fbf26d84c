#pragma once

#include "ir/ir.hpp"

namespace tw::passes {

/// Told of each pass as it ends: its name, its output and the seconds that it took.
using PassObserver = std::function<void(std::string_view pass, const ir::Function& output, double seconds)>;

/// Calls `work` with enough stack to recurse through the regions of `function` and along its longest chain of values.
void with_stack_for(const ir::Function& function, const std::function<void()>& work);

/// Gives a front end's output the exact offsets that the language promises, and changes nothing else. The result is
/// the unoptimized IR: the reference meaning of the kernel.
ir::Function finish(const ir::Function& function, const PassObserver& observer = {});

/// The passes for every target, on the output of `finish`. They use no facts, so one result serves all variants.
/// Afterwards:
///  - narrow floats take part only in casts from and to f32, in bitcasts and selects, and in what is not elementwise;
///  - loops that count are For operations, and the integers and pointers that they advance evenly are not carried;
///  - elementwise work is done before broadcasting, once, and outside the loops that do not change it.
ir::Function optimize(const ir::Function& function, const PassObserver& observer = {});

}  // namespace tw::passes
