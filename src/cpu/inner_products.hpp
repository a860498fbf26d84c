// A dot of a few rows would spend its time packing and transposing b. If b is quick to compute along k, each element
// of the result is instead summed in a vector of its own, and b never exists as a whole.
#pragma once

#include "cpu/dot_plan.hpp"

namespace tw::cpu {

/// These set d = c + a b, where `c` may be null. They are for the two forms of inner products that a plan may have.
void emit_inner_products(Kernel& kernel, DotPlan& plan, const Buffer* c, const Buffer& d);
void emit_inner_products_of_words(Kernel& kernel, DotPlan& plan, const Buffer* c, const Buffer& d);

/// How many columns of b to take side by side, so that their sums stay in registers.
int columns_at_once(Isa isa, int rows);

/// A vector whose lane i is the sum of the lanes of `vectors[i]`, of which there are at most `lanes`.
std::string sums_of_lanes(Code& code, Kernel& kernel, DType type, int lanes, std::vector<std::string> vectors);

}  // namespace tw::cpu
