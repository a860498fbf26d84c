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
  DType operand;
  DType result;
  int rows;
  int columns;
  std::int64_t a_stride;
  std::int64_t b_stride;
  std::int64_t c_stride;
  bool reads_c;
  bool streams;  ///< b and c do not stay in the first-level cache.
};

/// Defines `(a, b, c, d, depth)`, which sets d = c + a b, and returns its name. c and d may be the same. Rows of b are
/// read in whole vectors.
std::string define_micro_kernel(Kernel& kernel, const MicroKernel& shape);

/// Defines `(from, to)`, which transposes a square of one vector a side, and returns its name.
std::string define_transpose(Kernel& kernel, DType type, std::int64_t from_stride, std::int64_t to_stride);

}  // namespace tw::cpu
