// Assignments, memory accesses and subscripts.
#include <algorithm>

#include "front/tilec/arithmetic.hpp"
#include "front/tilec/lowering.hpp"

namespace tw::tilec {

using ir::Fn;
using ir::Value;

namespace {

bool is_outermost(unsigned levels, const CType& type) { return (levels >> type.ir.indirection & 1) != 0; }

ir::Attrs access_attributes(const CType& type) {
  return {.is_volatile = is_outermost(type.qualifiers.is_volatile, type)};
}

/// Whether `expr` is `p[i]`, which means `*(p + i)`.
bool indexes_pointer(const Operand& operand, const Expr& expr) {
  const Subscript& item = expr.subscripts.front();
  return operand.type().is_pointer() && expr.subscripts.size() == 1 && item.value != nullptr &&
         item.kind != Subscript::Kind::Permute;
}

/// Keeps the element type, except that a sum of bools counts them. Narrow floats are summed in f32 and rounded once.
Value* reduce_axes(front::Emitter& emit, Value* tile, const std::vector<std::pair<int, Fn>>& reductions) {
  DType result = tile->type.dtype;
  int dropped = 0;
  for (auto [axis, fn] : reductions) {
    if (fn == Fn::Add && result == boolean) result = i32;
    if (result == boolean) fn = fn == Fn::Max ? Fn::Or : Fn::And;
    tile = emit.reduce(emit.cast(tile, is_narrow_float(result) ? f32 : result), axis - dropped++, fn);
  }
  return emit.cast(tile, result);
}

}  // namespace

Lowering::Place Lowering::place(const Expr& expr) {
  if (expr.kind == Expr::Kind::Name) {
    return {.type = value(expr).c_type(), .variable = expr.variable, .loc = expr.loc};
  }
  if (expr.kind == Expr::Kind::Dereference) {
    return memory(value(*expr.operands[0]), expr.operands.size() > 1 ? expr.operands[1] : nullptr, expr.loc);
  }
  if (expr.kind == Expr::Kind::Subscript) {
    const Operand operand = value(*expr.operands[0]);
    if (indexes_pointer(operand, expr)) return element(operand, expr);
    fail_at(expr.loc, "part of a tile cannot be assigned to; assign all of it, choosing elements with ?:");
  }
  fail_at(expr.loc, "expected a variable, or memory behind a pointer");
}

Lowering::Place Lowering::memory(const Operand& pointer, const Expr* mask, const Loc& loc) {
  if (!pointer.type().is_pointer()) fail_at(loc, "'*' needs a pointer, not {}", spell(pointer.type()));
  Place result{.pointer = pointer.value, .loc = loc};
  if (mask != nullptr) {
    // An int will do only if it is known to be a truth value, as `true` and `m1 & m2` are. That catches `~m`.
    Value* written = value(*mask).value;
    const bool is_truth = written->type.storage() == boolean || front::cast_from(written, boolean) != nullptr ||
                          (is_integer(written->type.dtype) && ir::constant_bits(written).value_or(2) <= 1);
    if (!is_truth) fail_at(mask->loc, "a mask must be bool, not {}", spell(written->type));
    emit_.set_loc(loc);
    const ir::Values both = emit_.broadcast_together({emit_.truth(written), pointer.value});
    result.mask = both[0];
    result.pointer = both[1];
  }
  result.type = {result.pointer->type.pointee(), pointer.qualifiers};
  if (result.type.is_void()) fail_at(loc, "a pointer to void must be cast before it is followed");
  return result;
}

Lowering::Place Lowering::element(const Operand& pointer, const Expr& subscripted) {
  const Operand index = value(*subscripted.subscripts.front().value);
  if (index.type().is_pointer() || is_float(index.type().dtype)) {
    fail_at(subscripted.subscripts.front().loc, "an index must be an integer, not {}", spell(index.type()));
  }
  emit_.set_loc(subscripted.loc);
  return memory(apply_binary(emit_, *find_binary_operator("+"), pointer, index), nullptr, subscripted.loc);
}

Operand Lowering::read(const Place& place) {
  emit_.set_loc(place.loc);
  if (place.variable != nullptr) return read_variable(*place.variable, place.loc);
  return {emit_.load(place.pointer, place.mask, nullptr, access_attributes(place.type)), place.type.qualifiers};
}

Operand Lowering::assignment(const Expr& expr) {
  Operand result = value(*expr.operands[1]);
  const Place target = place(*expr.operands[0]);
  if (is_outermost(target.type.qualifiers.constant, target.type)) {
    if (target.variable != nullptr) fail_at(expr.loc, "cannot assign to '{}', which is const", target.variable->name);
    fail_at(expr.loc, "cannot write through a pointer to const");
  }
  Operand old;
  if (expr.op != nullptr) {
    old = read(target);
    result = combine(expr, old, result);
  }
  emit_.set_loc(expr.loc);
  result = convert(emit_, result, target.type, Conversion::Implicit);
  emit_.set_loc(target.loc);
  if (target.variable != nullptr) {
    flow_.set(binding(*target.variable, target.loc).slot, result.value);
  } else {
    emit_.store(target.pointer, result.value, target.mask, access_attributes(target.type));
  }
  return expr.kind == Expr::Kind::PostAssign ? old : result;
}

Operand Lowering::address_of(const Expr& expr) {
  const Expr& operand = *expr.operands[0];
  if (operand.kind != Expr::Kind::Dereference && operand.kind != Expr::Kind::Subscript) {
    fail_at(expr.loc, "only memory has an address, as in &p[i]; variables have none");
  }
  const Place target = place(operand);
  return {target.pointer, target.type.qualifiers};
}

Operand Lowering::subscript(const Expr& expr) {
  const Operand operand = value(*expr.operands[0]);
  if (indexes_pointer(operand, expr)) return read(element(operand, expr));
  const ir::Type& type = operand.type();
  int consumed = 0;
  bool permutes = false;
  for (const Subscript& item : expr.subscripts) {
    if (item.kind == Subscript::Kind::Index) {
      fail_at(item.loc, "{} cannot be indexed; a subscript takes ':', newaxis, '+', min, max or '^axis'", spell(type));
    }
    if (item.kind == Subscript::Kind::Reduce && type.is_pointer()) fail_at(item.loc, "pointers cannot be reduced");
    if (item.kind != Subscript::Kind::NewAxis) ++consumed;
    permutes |= item.kind == Subscript::Kind::Permute;
  }
  if (consumed != type.rank()) {
    fail_at(expr.loc, "the subscript names {} {}, but {} has {}", consumed, consumed == 1 ? "axis" : "axes",
            spell(type), type.rank());
  }
  if (permutes) return permutation(operand, expr);

  std::vector<std::pair<int, Fn>> reductions;
  ir::Shape shape;
  int axis = 0;
  for (const Subscript& item : expr.subscripts) {
    if (item.kind == Subscript::Kind::NewAxis) shape.push_back(1);
    if (item.kind == Subscript::Kind::Keep) shape.push_back(type.shape[axis++]);
    if (item.kind == Subscript::Kind::Reduce) reductions.emplace_back(axis++, item.fn);
  }
  emit_.set_loc(expr.loc);
  return {emit_.reshape(reduce_axes(emit_, operand.value, reductions), shape), operand.qualifiers};
}

Operand Lowering::permutation(const Operand& tile, const Expr& expr) {
  std::vector<int> order;
  for (const Subscript& item : expr.subscripts) {
    if (item.kind != Subscript::Kind::Permute) fail_at(item.loc, "a subscript with '^' must name every axis that way");
    const std::int64_t axis = constant(*item.value, "an axis");
    if (axis < 0 || axis >= tile.type().rank()) fail_at(item.loc, "{} has no axis {}", spell(tile.type()), axis);
    if (std::find(order.begin(), order.end(), axis) != order.end()) fail_at(item.loc, "axis {} is named twice", axis);
    order.push_back(static_cast<int>(axis));
  }
  emit_.set_loc(expr.loc);
  return {emit_.permute(tile.value, order), tile.qualifiers};
}

}  // namespace tw::tilec
