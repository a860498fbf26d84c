// How values pass through control flow. A *slot* is one position among the results of a For, a While or an If,
// together with the region arguments that carry it.
#pragma once

#include "ir/ir.hpp"

namespace tw::ir {

inline bool is_loop(const Op& op) { return op.kind == OpKind::For || op.kind == OpKind::While; }
inline bool is_control_flow(const Op& op) { return is_loop(op) || op.kind == OpKind::If; }
inline bool is_shape_op(const Op& op) {
  return op.kind == OpKind::Broadcast || op.kind == OpKind::Reshape || op.kind == OpKind::Permute;
}

/// Each element of its result comes from one element of each operand, so it can be worked out wherever it is needed.
inline bool is_lazy(const Op& op) {
  return is_shape_op(op) || op.kind == OpKind::Elementwise || op.kind == OpKind::MultipleOf;
}
/// That, or a value that needs no operand.
inline bool is_formula_step(const Op& op) { return is_lazy(op) || (is_pure(op) && op.operands.empty()); }

/// How many loops stand round it.
int loop_depth(const Op& op);

struct Slot {
  const Op* op;
  int index;

  /// The values that enter it: the initial and the yielded ones.
  Values inputs() const;
  /// The values that leave it: the result, then the region arguments.
  Values outputs() const;
};

/// The slot that `value` leaves, if it is a result of control flow or a carried argument.
std::optional<Slot> slot_of(const Value* value);

/// Who uses each value. A yield counts as a use by the operation that owns the region.
class Uses {
 public:
  explicit Uses(const Function& function);

  const std::vector<const Op*>& users(const Value* value) const { return users_[value->id]; }
  bool has_one_use(const Value* value) const { return users(value).size() == 1; }

 private:
  std::vector<std::vector<const Op*>> users_;
};

/// Marks, by value id, `roots` and all that `follow` reaches from them. `follow` is given a marked value that leaves
/// no slot, and returns the values to mark because of it. A slot is marked whole, with its inputs.
std::vector<bool> mark_backwards(const Function& function, Values roots,
                                 const std::function<Values(const Value&)>& follow);

/// For a Reshape that only adds or drops extents of 1: the result axis of each operand axis, or -1 for an extent of 1.
/// The same for a Permute and a Broadcast. Empty for any other Reshape.
std::optional<std::vector<int>> axis_map(const Op& shape_op);

}  // namespace tw::ir
