#pragma once

#include "ir/ir.hpp"

namespace tw::analysis {

/// By value: a bit for each axis along which its elements may differ. It follows tiles through loops and branches, so
/// it finds that a count which a loop keeps for each element is the same for a whole row.
std::vector<unsigned> varying_axes(const ir::Function& function);

}  // namespace tw::analysis
