#pragma once

#include "cuda/lower/lowering.hpp"
#include "cuda/lower/shared_access.hpp"
#include "cuda/schedule/access_plan.hpp"

namespace tw::cuda {

/// The addresses and the mask of an access, for the registers of one layout. What is the same for the whole tile, and
/// then for the whole thread, is computed once, in 64 bits; a register mostly adds a constant.
class GlobalAccess {
 public:
  /// Registers go in vectors of `length` along `axis`, over which the mask's other conditions are constant.
  GlobalAccess(RoleLowering& lowering, const analysis::Access& access, const Layout& layout, int axis, int length);
  /// Its vectors are whole only where the plan's provisos hold.
  GlobalAccess(RoleLowering& lowering, const analysis::Access& access, const Layout& layout, const VectorPlan& plan);

  /// One element's access.
  struct Single {
    Address where;
    Operand guard;
  };
  /// Where `condition` holds, visits the vectors that are not whole, by their number and with each of their elements.
  void for_each_leftover(Operand condition, const std::function<void(int, const std::vector<Single>&)>& visit);

  /// The first register of each vector.
  std::vector<Index> vectors() const;
  Index member(Index first, int position) const {
    return position == 0 ? first : first | layout_.space.at(axis_, position);
  }

  /// Of any register of a vector.
  Address address(Index first, int position = 0);

  /// Whether the element is inside the tile and its mask is true.
  Operand is_live(Index first, int position);
  Operand is_whole(Index first);
  /// How many elements at the start of the vector are live, as an i32. There must be no lower bound along it.
  Operand live_length(Index first);
  /// A u32 with a bit for each byte of the vector that the bounds along it let through.
  Operand bytes_within_bounds(Index first);
  /// Whether the plan's provisos hold, and this thread's vectors pass its test.
  Operand is_as_planned() const { return as_planned_; }
  bool is_ever_cut() const { return may_cut_; }
  /// Whether a bound ends inside one of this thread's vectors.
  Operand has_cut_vector();
  Operand is_cut_at(Operand limit);
  /// Every condition but the bounds along the vector.
  Operand is_live_across(Index first);

  /// The i64 addresses of the tile's lowest and highest elements within its bounds. Empty unless it is affine.
  std::optional<std::pair<Operand, Operand>> reach();

  const Layout& layout() const { return layout_; }
  int axis() const { return axis_; }
  int length() const { return length_; }
  /// The lower and the upper one along the vector, as i32.
  std::pair<Operand, Operand> bounds() const { return {lower_[axis_], upper_[axis_]}; }
  /// Whether each row is one run in memory, which only its bounds mask in part.
  bool has_plain_rows() const;
  /// Whether a thread's vectors all start equally far past an aligned one.
  bool has_one_skew() const;

 private:
  Operand is_within(int axis, Index at);
  bool may_cut();
  Operand are_vectors();

  RoleLowering& lowering_;
  Emitter& emitter_;
  const analysis::Access& access_;
  const Layout& layout_;
  int axis_;
  int length_;
  int bytes_;
  bool may_cut_;
  Operand as_planned_ = kTrue;
  Operands strides_;  ///< In bytes.
  Operands lower_;
  Operands upper_;
  Operand own_;  ///< The part of the address that no register changes.
  analysis::Poly irregular_;
};

}  // namespace tw::cuda
