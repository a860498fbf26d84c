#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// The side of the squares in which elements of that type are transposed. A narrow element takes a whole lane.
int transpose_side(Isa isa, DType type);

/// Defines `(from, pitch, to)`, which transposes one such square, and returns its name. `pitch` is in bytes.
std::string define_transpose(Kernel& kernel, DType type, std::int64_t to_stride);

/// Copies a tile between buffers that are contiguous along different axes. Both have room for whole squares.
void emit_transpose(Kernel& kernel, const ir::Shape& shape, const Buffer& from, int from_axis, const Buffer& to,
                    int to_axis);

}  // namespace tw::cpu
