// Tile-C's operators, on operands that have been evaluated. Mistakes are reported at the emitter's place.
#pragma once

#include "front/tilec/types.hpp"

namespace tw::tilec {

/// `op` is one of + - ! ~ ^.
Operand apply_unary(front::Emitter& emit, char op, const Operand& operand);

/// Any operator but `&&`, `||` and the comma, which decide what is evaluated.
Operand apply_binary(front::Emitter& emit, const BinaryOperator& op, const Operand& left, const Operand& right);

}  // namespace tw::tilec
