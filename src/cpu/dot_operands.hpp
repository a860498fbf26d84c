// What a dot can tell from the loads that give its operands.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// A position along k from which on both operands are zero, because the same bound masks both their loads.
std::optional<analysis::Poly> nonzero_depth(Kernel& kernel, const ir::Op& dot);

/// The operand where it lies in memory, if it is a load of `type` whose rows are contiguous and a constant apart. Its
/// mask may hold only the bound `depth`, which the dot must then respect.
std::optional<Buffer> operand_in_place(Kernel& kernel, const ir::Op& dot, int side, DType type,
                                       const std::optional<analysis::Poly>& depth);

}  // namespace tw::cpu
