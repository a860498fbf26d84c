#pragma once

#include "cuda/lower/lowering.hpp"
#include "cuda/schedule/tensor_map.hpp"

namespace tw::cuda {

/// One of the kernel's tensor maps, and the place in it of a tile.
class TensorCopy {
 public:
  /// Adds the map to the launch plan. A box has `box_inner` x `box_outer` elements.
  TensorCopy(RoleLowering& lowering, TensorAccess access, int box_inner, int box_outer, int swizzle_bytes);

  int map() const { return map_; }
  const TensorAccess& access() const { return access_; }
  int box_rows() const { return access_.map.dimensions[1].box; }
  /// Whether the launch could encode the map.
  Operand is_encoded() const;
  /// Whether TMA can move this tile.
  Operand is_possible(Whose whose = Whose::Own) const;
  /// Of the box that lies that far into the tile.
  Operands coordinates(Operand inner, Operand outer) const;

 private:
  RoleLowering& lowering_;
  TensorAccess access_;
  int map_;
};

}  // namespace tw::cuda
