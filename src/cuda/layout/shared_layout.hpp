#pragma once

#include "cuda/layout/layout.hpp"

namespace tw::cuda {

/// Where a tile's elements lie in shared memory.
struct SharedLayout {
  IndexSpace space;
  int element_bytes = 4;
  BitMap offset;  ///< From an index to a byte offset. A bit that maps to 0 is not stored: see `exchange_layout`.

  int bytes() const { return static_cast<int>(std::bit_ceil(span(offset) + element_bytes)); }
  bool operator==(const SharedLayout&) const = default;
};

/// The arrangement that TMA writes, wgmma reads and ldmatrix finds free of conflicts. The inner axis is cut into slabs
/// of `slab_bytes`; in a slab the rows follow each other, and bits 7 and up of an offset are XORed into bits 4 and up.
struct OperandLayout : SharedLayout {
  int inner_axis = 0;
  int slab_bytes = 0;  ///< 128, or the whole inner extent if that is less. A vector has none.

  bool is_vector() const { return slab_bytes == 0; }

  /// The hardware has no swizzle for rows under 32 bytes.
  int swizzle_bytes() const { return slab_bytes >= 32 ? slab_bytes : 0; }
  int slab_elements() const { return slab_bytes / element_bytes; }
  bool operator==(const OperandLayout&) const = default;
};

/// `inner_axis` is one of the last two; any axis before those is outermost.
OperandLayout operand_layout(const ir::Shape& shape, int element_bytes, int inner_axis);

/// For a tile with one long side, which only threads write and read.
OperandLayout vector_layout(const ir::Shape& shape, int element_bytes, int long_axis);

/// An arrangement through which a tile passes from one layout to another in the widest accesses that both allow, with
/// no bank conflicts on either side. Elements that differ only in `round_bits` share a place, and take turns.
SharedLayout exchange_layout(const Layout& from, const Layout& to, int element_bytes, Index round_bits);

}  // namespace tw::cuda
