// What a kernel says to the host, and to the GPU's assembler. Mistakes are reported at the emitter's place.
#pragma once

#include "front/emitter.hpp"

namespace tw::front {

/// Has the host report `message` if any element of `condition` is zero where `mask` is not. The program runs on. The
/// two broadcast together, and the mask may be null.
void device_assert(Emitter& emit, ir::Value* condition, std::string message, ir::Value* mask = nullptr);

/// Has the host print a line for each element of `values`, which broadcast together, where `mask` is true: the program,
/// the element's index, `prefix`, and that element of each value. With no values, it is one line.
void device_print(Emitter& emit, std::string prefix, ir::Values values, bool hex = false, ir::Value* mask = nullptr);

struct InlinePtx {
  std::string text;         ///< $0, $1, ... (or ${0}) are the registers: first the results', then the operands'.
  std::string constraints;  ///< One for each register, as in "=r,=r,r,f".
  std::vector<DType> results;
  /// How many elements one run of the text takes and gives; which ones go together is open. Those narrower than 32
  /// bits share registers, the first in the lowest bits.
  int pack = 1;
  bool is_pure = true;  ///< Else it stays where it is, even if nothing uses its results.
};

/// One result for each of `ptx.results`, shaped as the operands are when broadcast together.
ir::Values inline_ptx(Emitter& emit, const InlinePtx& ptx, ir::Values operands);

}  // namespace tw::front
