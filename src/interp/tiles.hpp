// The operations that only rearrange or multiply whole tiles.
#pragma once

#include "ir/ir.hpp"

namespace tw::interp {

/// A value's elements in row-major order.
using Tile = std::vector<Bits>;

/// A shape seen from one axis: the products of the extents before it and after it, and its own.
struct AxisView {
  AxisView(const ir::Shape& shape, int axis);

  int outer = 1;
  int extent = 1;
  int inner = 1;
};

/// The slices of `tile` along the view's axis, one after another; `from_slices` undoes it.
Tile to_slices(const Tile& tile, const AxisView& view);
Tile from_slices(const Tile& slices, const AxisView& view);

Tile broadcast(const ir::Op& op, const Tile& source);
Tile permute(const ir::Op& op, const Tile& source);
Tile gather(const ir::Op& op, const Tile& source, const Tile& indices);

/// Floats are summed in f64, in blocks, and rounded once.
Tile dot(const ir::Op& op, const Tile& a, const Tile& b, const Tile& c);

}  // namespace tw::interp
