#pragma once

#include "ir/ir.hpp"

namespace tw::analysis {

/// Whether every element of the integer value is at least `least`, whatever the arguments. False means "not known".
bool is_never_below(const ir::Value* value, int least);

}  // namespace tw::analysis
