// The order in which the blocks of a persistent kernel take its programs.
#pragma once

#include "cuda/lower/lowering.hpp"

namespace tw::cuda {

/// Follows one role through the programs of its block. The blocks take them in rounds, one program each.
class ProgramWalk {
 public:
  /// With two crews each takes every other round, from round `crew` on.
  ProgramWalk(Emitter& emitter, ProgramOrder order, int crews = 1, Operand crew = imm_u32(0));

  /// Comes first in each round.
  Operand is_over();
  ProgramIds ids();
  void advance();

 private:
  Emitter& emitter_;
  ProgramOrder order_;
  bool turns_;
  Operand step_;
  Operands place_;  ///< The program's position in the order, as a point of the grid with x fastest.
};

/// The program just after `own` for the first block of a pair, and the one just before it for the second.
ProgramIds partner_of(Emitter& emitter, const ProgramIds& own);

}  // namespace tw::cuda
