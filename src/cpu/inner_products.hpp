// A dot of a few rows would spend its time transposing b. If b is contiguous along k, each element of the result is
// instead summed in a vector of its own, straight from memory.
#pragma once

#include "cpu/dot_plan.hpp"

namespace tw::cpu {

inline constexpr int kMostInnerProductRows = 4;

/// Whether the instruction set has such products of that type.
bool has_inner_products(Isa isa, DType type);

/// Sets d = c + a b, where a is packed and `c` may be null. False if the dot does not suit this form.
bool emit_inner_products(Kernel& kernel, DotPlan& plan, const Buffer& a, const Buffer* c, const Buffer& d);

}  // namespace tw::cpu
