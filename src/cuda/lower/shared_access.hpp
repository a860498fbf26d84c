#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

/// An address and the constant to add to it.
struct Address {
  Operand base;
  int offset = 0;
};

/// Moves a tile between registers and shared memory with the widest instructions that its two layouts allow: vectors,
/// or ldmatrix and stmatrix. Registers go in groups, one instruction to a group.
class SharedAccess {
 public:
  enum class Purpose : std::uint8_t {
    Write,
    Read,
    ReadLeftOperand,  ///< For a tensor core's a, whose consecutive registers go down before they go along k.
  };

  /// `offsets` takes an index to a byte offset from `base`. Guarded accesses cannot use the matrix instructions.
  SharedAccess(Emitter& emitter, const Layout& layout, BitMap offsets, DType type, Operand base, Purpose purpose,
               Operand guard = kTrue);

  /// The register bits in which the members of a group differ.
  Index group_bits() const { return span(group_); }
  /// The members of the group that starts at `first`, in the order of `read`.
  std::vector<Index> members(Index first) const;

  Address address(Index first);
  /// `old` gives what a register keeps where the guard is false.
  Operands read(Index first, const Tile::Source& old = {});
  void write(Index first, const Tile::Source& source);

  /// Every group, padding included.
  Tile read_all();
  void write_all(const Tile::Source& source);

 private:
  Index owner_of(Index offset, Index among) const;
  bool try_matrices(BitMap& lanes, Purpose purpose);

  Emitter& emitter_;
  const Layout& layout_;
  BitMap offsets_;
  DType type_;
  Operand base_;
  Operand guard_;
  BitMap group_;
  bool uses_matrices_ = false;
  bool is_transposed_ = false;
  Operand own_offset_;
  Index own_bits_ = 0;  ///< The bits that `own_offset_` may have.
};

}  // namespace tw::cuda
