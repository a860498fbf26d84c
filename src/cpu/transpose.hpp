#pragma once

#include "cpu/lookahead.hpp"

namespace tw::cpu {

/// The block that is transposed in registers has so many elements in each of so many rows. It is square unless its
/// elements are smaller than 32 bits.
int transpose_side(Isa isa, DType type);
int transpose_rows(Isa isa, DType type);

/// Defines `(from, pitch, to)`, which transposes one such block, and returns its name. `pitch` is in bytes. A small
/// type must be unsigned.
std::string define_transpose(Kernel& kernel, DType type, std::int64_t to_stride);

/// Copies a tile between buffers that are contiguous along different axes. Both have room for whole blocks.
/// It prefetches `streams` on the way.
void emit_transpose(Kernel& kernel, const ir::Shape& shape, const Buffer& from, int from_axis, const Buffer& to,
                    int to_axis, const std::vector<Stream>& streams = {});

}  // namespace tw::cpu
