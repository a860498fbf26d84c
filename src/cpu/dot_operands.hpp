// What a dot can tell from the loads that give its operands.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// A position along k from which on both operands are zero, because the same bound masks both. If k is in
/// parts, it holds within each.
std::optional<analysis::Poly> nonzero_depth(Kernel& kernel, const ir::Op& dot);

/// The type of the operand's elements, or i8 or u8 if it is such bytes that were widened.
DType narrowest_type(const ir::Value* tile);

/// A matrix that is contiguous along `axis`, 0 or 1, and is zero outside its first `count` lines of `length` elements.
/// The strings are C expressions.
struct Lines {
  DType type;
  int axis;
  std::string address;
  std::string pitch;  ///< In bytes.
  std::string count;
  std::string length;
  int longest;  ///< What `length` is at the most.
};

/// The operand in memory, if it is a load of its narrowest type, perhaps transposed, and masked only by upper bounds.
std::optional<Lines> lines_in_memory(Kernel& kernel, const ir::Value* tile);
/// The `axis` of that, without any code.
std::optional<int> axis_in_memory(Kernel& kernel, const ir::Value* tile);

/// The least of `whole` and the limits, but at least 0, as a C expression.
std::string at_most(Kernel& kernel, int whole, const std::vector<analysis::Poly>& limits);

/// The operand where it lies in memory, if it is a load of `type` whose rows are contiguous and a constant apart. Its
/// mask may hold only the bound `depth`, which the dot must then respect.
std::optional<Buffer> operand_in_place(Kernel& kernel, const ir::Op& dot, int side, DType type,
                                       const std::optional<analysis::Poly>& depth);

}  // namespace tw::cpu
