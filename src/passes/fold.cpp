#include "passes/fold.hpp"

#include <algorithm>
#include <limits>

#include "ir/evaluate.hpp"

namespace tw::passes {
namespace {

using namespace ir;

bool is_integer_constant(const Value* value, std::int64_t expected) {
  const DType type = value->type.storage();
  return !is_float(type) && constant_bits(value) == canonical(type, static_cast<Bits>(expected));
}

Value* fold_constants(Builder& builder, Fn fn, const Values& operands, const Type& result) {
  if (fn == Fn::AddPtr) return nullptr;
  std::array<Bits, 3> bits{};
  for (int i = 0; i < count(operands); ++i) {
    const std::optional<Bits> known = constant_bits(operands[i]);
    if (!known) return nullptr;
    bits[i] = *known;
  }
  const TypedFn typed{fn, operands.back()->type.storage(), result.storage()};
  return builder.constant(result, evaluate(typed, bits[0], bits[1], bits[2]));
}

/// Whether every value of `from` survives a cast to `to`.
bool holds_all(DType to, DType from) {
  if (from == boolean) return true;
  if (is_integer(from)) return is_integer(to) && size_of(to) > size_of(from) && (is_signed(to) || is_unsigned(from));
  return false;
}

/// Whether the f32 `wide` is plainly a value of `narrow`, which is f16 or bf16.
bool fits_in(const Value* wide, DType narrow) {
  while (defined_by(wide, Fn::Abs) != nullptr || defined_by(wide, Fn::Neg) != nullptr) wide = wide->def->operands[0];
  const Op* cast = defined_by(wide, Fn::Cast);
  if (cast == nullptr) return false;
  const DType from = cast->operands[0]->type.dtype;
  return from == narrow || (size_of(from) == 1 && !is_float(from));
}

Value* fold_cast(Builder& builder, const Value* operand, DType to) {
  const Op* inner = defined_by(operand, Fn::Cast);
  if (inner == nullptr) return nullptr;
  Value* original = inner->operands[0];
  const DType from = original->type.dtype;
  const DType middle = operand->type.dtype;
  // Not e5m2, whose infinities saturate on the way back.
  if (middle == f32 && from == to && is_narrow_float(from) && from != e5m2) return original;
  if (from == f32 && to == f32 && (middle == f16 || middle == bf16) && fits_in(original, middle)) return original;
  if (holds_all(middle, from) && !is_float(middle)) return builder.cast(original, to);
  return inner->attrs.exact && !is_float(to) && !is_float(middle) ? builder.cast(original, to) : nullptr;
}

Value* fold_select(const Values& operands) {
  if (const std::optional<Bits> condition = constant_bits(operands[0])) return operands[*condition != 0 ? 1 : 2];
  if (operands[1] == operands[2]) return operands[1];
  const Op* load = defined_by(operands[1], OpKind::Load);
  const bool fills_alike = load != nullptr && mask_of(*load) == operands[0] && load->operands[2] == operands[2];
  return fills_alike ? operands[1] : nullptr;
}

Value* fold_identity(Fn fn, Value* a, Value* b) {
  switch (fn) {
    case Fn::Add:
    case Fn::Xor:
    case Fn::Sub:
    case Fn::Shl:
    case Fn::Shr:
    case Fn::AddPtr: return is_integer_constant(b, 0) ? a : nullptr;
    case Fn::Div: return is_integer_constant(b, 1) ? a : nullptr;
    case Fn::Mul:
      if (is_integer_constant(b, 0)) return b;
      return is_integer_constant(b, 1) ? a : nullptr;
    case Fn::And:
      if (is_integer_constant(b, 0)) return b;
      return a == b || is_integer_constant(b, -1) ? a : nullptr;
    case Fn::Or:
      if (is_integer_constant(b, -1)) return b;
      return a == b || is_integer_constant(b, 0) ? a : nullptr;
    default: return nullptr;
  }
}

/// Products round once each, which keeps these within the error of `pow` itself.
Value* fold_power(Builder& builder, Value* x, const Value* exponent) {
  const std::optional<Bits> bits = constant_bits(exponent);
  const double power = bits ? to_double(exponent->type.dtype, *bits) : 0;
  const auto square = [&](Value* of) { return builder.apply(Fn::Mul, {of, of}); };
  if (power == 1) return x;
  if (power == 2) return square(x);
  if (power == 3) return builder.apply(Fn::Mul, {square(x), x});
  if (power == 4) return square(square(x));
  if (power == -1) return builder.apply(Fn::DivExact, {builder.real(x->type, 1), x});
  if (power != 0.5 && power != -0.5) return nullptr;
  // A root keeps the sign of -0 and refuses -infinity, where a power does neither.
  Value* is_lowest = builder.apply(Fn::Eq, {x, builder.real(x->type, -std::numeric_limits<double>::infinity())});
  Value* base =
      builder.select(is_lowest, builder.apply(Fn::Neg, {x}), builder.apply(Fn::Add, {x, builder.real(x->type, 0)}));
  return builder.apply(power > 0 ? Fn::Sqrt : Fn::Rsqrt, {base});
}

/// A costly function of `c ? x : constant` is taken of x itself, which other uses may share.
Value* fold_function_of_select(Builder& builder, Fn fn, const Value* operand) {
  const Op* select = defined_by(operand, Fn::Select);
  if (select == nullptr || (fn != Fn::Sin && fn != Fn::Cos) || !constant_bits(select->operands[2])) return nullptr;
  const Values& in = select->operands;
  return builder.select(in[0], builder.apply(fn, {in[1]}), builder.apply(fn, {in[2]}));
}

/// Does the work on the operands as they were before broadcasting, where that leaves less of it.
Value* delay_broadcast(Builder& builder, const Attrs& attrs, Values operands, const Type& result) {
  if (result.is_scalar()) return nullptr;
  Shape joint;
  for (Value*& operand : operands) {
    const Op* broadcast = defined_by(operand, OpKind::Broadcast);
    if (broadcast == nullptr) return nullptr;
    operand = broadcast->operands[0];
    const Shape& shape = operand->type.shape;
    if (joint.empty()) joint = shape;
    for (int axis = 0; axis < count(shape); ++axis) joint[axis] = std::max(joint[axis], shape[axis]);
  }
  if (joint == result.shape) return nullptr;
  for (Value*& operand : operands) operand = builder.broadcast(operand, joint);
  Value* smaller = builder.create(OpKind::Elementwise, attrs, operands, {result.with_shape(joint)}, {}).front();
  return builder.broadcast(smaller, result.shape);
}

Value* fold_elementwise(Builder& builder, const Attrs& attrs, const Values& operands, const Type& result) {
  const Fn fn = attrs.fn;
  Value* folded = fold_constants(builder, fn, operands, result);
  if (folded == nullptr && fn == Fn::Cast) folded = fold_cast(builder, operands[0], result.dtype);
  if (folded == nullptr && fn == Fn::Rem && is_integer_constant(operands[1], 1)) folded = builder.constant(result, 0);
  if (folded == nullptr && fn == Fn::Pow) folded = fold_power(builder, operands[0], operands[1]);
  if (folded == nullptr && fn == Fn::Select) folded = fold_select(operands);
  if (folded == nullptr) folded = fold_function_of_select(builder, fn, operands[0]);
  if (folded == nullptr && count(operands) == 2) folded = fold_identity(fn, operands[0], operands[1]);
  const bool commutes = fn == Fn::Add || fn == Fn::Mul || fn == Fn::And || fn == Fn::Or || fn == Fn::Xor;
  if (folded == nullptr && commutes) folded = fold_identity(fn, operands[1], operands[0]);
  return folded != nullptr ? folded : delay_broadcast(builder, attrs, operands, result);
}

Value* fold_shape(Builder& builder, OpKind kind, const Attrs& attrs, Value* operand, const Type& result) {
  const Op* inner = operand->def;
  if (operand->type.is_scalar() && kind == OpKind::Reshape) {
    return builder.broadcast(operand, result.shape);
  }
  if (inner == nullptr || inner->operands.empty()) return nullptr;
  Value* original = inner->operands[0];
  if (inner->kind == OpKind::Broadcast && (kind == OpKind::Broadcast || original->type.is_scalar())) {
    return builder.broadcast(original, result.shape);
  }
  if (kind == OpKind::Reshape && inner->kind == OpKind::Reshape) return builder.reshape(original, result.shape);
  if (kind == OpKind::Permute && inner->kind == OpKind::Broadcast) {
    return builder.broadcast(builder.permute(original, attrs.order), result.shape);
  }
  if (kind == OpKind::Permute && inner->kind == OpKind::Permute) {
    std::vector<int> order;
    for (const int axis : attrs.order) order.push_back(inner->attrs.order[axis]);
    return builder.permute(original, order);
  }
  return nullptr;
}

}  // namespace

Value* fold(Builder& builder, OpKind kind, const Attrs& attrs, const Values& operands, const Type& result) {
  switch (kind) {
    case OpKind::Elementwise: return fold_elementwise(builder, attrs, operands, result);
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute: return fold_shape(builder, kind, attrs, operands[0], result);
    case OpKind::MultipleOf: return constant_bits(operands[0]) ? operands[0] : nullptr;
    default: return nullptr;
  }
}

}  // namespace tw::passes
