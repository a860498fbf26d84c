// The two inner routines of a dot, as C functions whose sizes and strides are constants.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// The block of the result that stays in registers.
struct RegisterBlock {
  int rows;
  int vectors;
};

/// The largest that suits a result of that many vectors across.
RegisterBlock register_block(Isa isa, int vectors);

/// Strides are in elements, from one row to the next.
struct MicroKernel {
  DType operand;  ///< With bytes or bf16, which is then b's type, the elements are words of them.
  DType result;
  int rows;
  int columns;
  std::int64_t a_stride;
  std::int64_t a_step;  ///< From one k to the next.
  std::int64_t b_stride;
  std::int64_t c_stride;
  bool reads_c;
  bool streams;  ///< b and c do not stay in the first-level cache.
  bool has_excess = false;
};

/// Defines `(a, b, c, d, depth)`, which sets d = c + a b, and returns its name. c and d may be the same. Rows of b are
/// read in whole vectors. With `has_excess` there is a last argument: the address of a row to take off each row of d.
std::string define_micro_kernel(Kernel& kernel, const MicroKernel& shape);

}  // namespace tw::cpu
