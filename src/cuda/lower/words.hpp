// Memory instructions move whole words, and no bools.
#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

inline DType memory_type(DType type) { return type == boolean ? u8 : type; }

/// How `length` neighbours of `type` travel: the type and the number of the instruction's operands.
struct Words {
  Words(DType element_type, int length)
      : element(element_type),
        type(length > 1 && size_of(element) < 4 ? (length * size_of(element) < 4 ? u16 : u32) : memory_type(element)),
        number(length * size_of(element) / size_of(type)) {}

  Operands pack(Emitter& emitter, Operands elements) const;
  Operands unpack(Emitter& emitter, const Operands& words) const;

  DType element;
  DType type;
  int number;
};

}  // namespace tw::cuda
