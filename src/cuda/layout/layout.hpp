// Linear layouts. Pad each extent of a tile to a power of two and write an element's coordinates side by side, the
// last axis lowest: that is its *index*. A layout says which bit of the index each bit of a lane's and a warp's number
// stands for. The index bits that are left tell a thread's registers apart. For a [4, 64] tile,
//
//     lane = {4, 8, 16, 32, 64}, warp = {128}
//
// gives each thread 4 neighbours in a row (bits 1 and 2), 16 lanes to a row, and two rows to a warp. A 0 says that the
// threads which differ in that bit hold copies. Registers that lie wholly in the padding are never computed, so the
// high register bits act as a repeat count.
#pragma once

#include <compare>

#include "ir/ir.hpp"
#include "target/gpu_sizes.hpp"

namespace tw::cuda {

using Index = std::uint32_t;

/// A linear map over bits: input bit i contributes entry i, and contributions combine by XOR.
using BitMap = std::vector<Index>;

Index map_bits(const BitMap& map, Index input);
/// `inner`, then `outer`.
BitMap compose(const BitMap& outer, const BitMap& inner);
/// Every output bit that some input sets.
Index span(const BitMap& map);
/// The set bits of `mask`, each on its own, lowest first.
BitMap bits_in(Index mask);
/// Every number made of bits of `mask`, in ascending order.
std::vector<Index> subsets(Index mask);
/// The position of `value` among `subsets(mask)`.
int rank_among(Index value, Index mask);

/// How the axes of a shape share the bits of an index.
class IndexSpace {
 public:
  IndexSpace() = default;
  explicit IndexSpace(ir::Shape shape);

  const ir::Shape& shape() const { return shape_; }
  int rank() const { return count(shape_); }
  int bits() const { return bits_; }
  Index all() const { return (Index{1} << bits_) - 1; }

  int shift(int axis) const;
  Index mask(int axis) const { return ((Index{1} << ceil_log2(shape_[axis])) - 1) << shift(axis); }
  /// The index of that coordinate on `axis`, less the bits that the axis lacks.
  Index at(int axis, int coordinate) const { return static_cast<Index>(coordinate) << shift(axis) & mask(axis); }
  int coordinate(Index index, int axis) const { return static_cast<int>((index & mask(axis)) >> shift(axis)); }
  /// The axis that a bit belongs to.
  int axis_of(Index bit) const;
  bool contains(Index index) const;

  /// From an index to its coordinate on `axis`.
  BitMap coordinate_map(int axis) const;
  /// From an index to that of a tile of shape `other`, whose axis i runs along `axes[i]` here, or along none if -1.
  BitMap projection(const ir::Shape& other, const std::vector<int>& axes) const;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const IndexSpace&) const = default;

 private:
  ir::Shape shape_;
  int bits_ = 0;
};

/// Each bit of the index stands in `lane`, `warp` and `step` once at most.
struct Layout {
  IndexSpace space;
  BitMap lane;
  BitMap warp;  ///< In a cluster that runs one program, its top bits are those of the block's rank.
  BitMap step;  ///< Bits of a loop counter, for a tile that is visited piece by piece instead of being held.

  /// One copy of everything in every thread.
  static Layout replicated(ir::Shape shape, int warps);

  const ir::Shape& shape() const { return space.shape(); }
  /// From a thread's number to the part of the index that it decides.
  BitMap threads() const;
  Index register_bits() const { return space.all() & ~(span(lane) | span(warp) | span(step)); }
  /// The register parts of the indices that some thread holds inside the extents.
  std::vector<Index> registers() const;
  /// How many neighbours along `axis` a thread holds.
  int run_length(int axis) const;
  /// The bits of a thread's number that only make copies.
  Index copy_bits() const;

  /// The layout in which each thread holds the images of its elements. `map` sends bits to distinct bits, or to 0.
  Layout image(const BitMap& map, ir::Shape other) const;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const Layout&) const = default;
};

std::string to_string(const Layout& layout);

/// From the index of the result of a Broadcast, Reshape or Permute to that of its operand. Empty for a Reshape that
/// moves the padding.
std::optional<BitMap> operand_index_map(const ir::Op& shape_op);

/// Undoes a map that only rearranges bits.
BitMap invert(const BitMap& permutation);

/// Threads hold runs of `run` along `fast_axis`; lanes, then warps, take the next bits of that axis and then of the
/// others from last to first, but the bits of `kept` at the end. Warps take `warps_avoid` last of all.
Layout blocked_layout(const ir::Shape& shape, int fast_axis, int run, int warps, int warps_avoid = -1, Index kept = 0);

/// Lanes that hold copies take register bits instead, the highest first, so that a warp holds each element once.
Layout compact(Layout layout);

/// Turns all but the lowest `keep` register bits into steps, those along `fast_axis` last.
Layout rolled(Layout layout, int fast_axis, int keep);

}  // namespace tw::cuda
