#include "front/triton/language/tensors.hpp"

#include <cfloat>
#include <cmath>

#include "front/triton/lowering.hpp"

namespace tw::triton {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;
using Kind = Object::Kind;

int width_of(DType type) { return type == boolean ? 1 : bits_of(type); }

/// bool < integer < float.
int kind_of(DType type) { return is_float(type) ? 2 : (type != boolean ? 1 : 0); }

DType signed_of_size(int bytes) { return bytes == 8 ? i64 : (bytes == 4 ? i32 : (bytes == 2 ? i16 : i8)); }

bool holds(DType type, Integer number) {
  const Integer span = Integer{1} << width_of(type);
  return is_signed(type) ? number >= -span / 2 && number < span / 2 : number >= 0 && number < span;
}

/// Where Triton has no rule, for fp8 with an integer, this gives f32.
DType common_type(DType a, DType b) {
  for (const DType type : {f64, f32, f16}) {
    if (a == type || b == type) return type;
  }
  if (a == b) return a;
  if (is_fp8(a) && is_fp8(b)) return f16;
  return is_float(a) || is_float(b) ? f32 : promote_integers(a, b);
}

DType dtype_of(Evaluator& evaluator, const Object& operand) {
  if (operand.is_number()) return literal_type(evaluator, operand);
  if (!operand.is_tensor() || operand.tensor->type.is_pointer()) {
    evaluator.fail("this needs numbers, not {}", describe(operand));
  }
  return operand.tensor->type.dtype;
}

DType meeting_type(Evaluator& evaluator, const Object& a, const Object& b, bool divides) {
  const DType x = dtype_of(evaluator, a);
  const DType y = dtype_of(evaluator, b);
  DType type = common_type(x, y);
  if (a.is_tensor() != b.is_tensor() && (a.is_tensor() ? kind_of(y) <= kind_of(x) : kind_of(x) <= kind_of(y))) {
    type = a.is_tensor() ? x : y;
  } else if (is_float(x) != is_float(y) && (is_fp8(x) || is_fp8(y))) {
    evaluator.fail("{} and {} have no common type; convert one", spell({x}), spell({y}));
  } else if (divides && !is_float(type) && is_signed(x) != is_signed(y)) {
    evaluator.fail("cannot divide {} by {}, as only one is signed; convert one", spell({x}), spell({y}));
  }
  const bool is_half = type == f16 || type == bf16;
  return divides && is_half && (type == x || type == y) ? f32 : type;
}

/// The IR has no arithmetic on bool, which Triton takes for an integer of one bit.
Value* apply(front::Emitter& emit, Fn fn, Values operands) {
  if (ir::accepts(fn, operands[0]->type.dtype)) return emit.apply(fn, std::move(operands));
  for (Value*& operand : operands) operand = emit.cast(operand, u8);
  Value* wide = emit.apply(fn, std::move(operands));
  return emit.cast(emit.apply(Fn::And, {wide, emit.integer(wide->type, 1)}), boolean);
}

bool is_pointer(const Object& object) { return object.is_tensor() && object.tensor->type.is_pointer(); }

Value* advance(Evaluator& evaluator, Operator op, const Object& left, const Object& right) {
  front::Emitter& emit = emitter_of(evaluator);
  const bool is_reversed = op == Operator::Add && !is_pointer(left);
  Value* pointer = to_tensor(evaluator, is_reversed ? right : left);
  Value* offset = to_tensor(evaluator, is_reversed ? left : right);
  if (op > Operator::Sub || !pointer->type.is_pointer() || offset->type.is_pointer() || is_float(offset->type.dtype)) {
    evaluator.fail("'{}' cannot take {} and {}", spelling_of(op), describe(left), describe(right));
  }
  if (!is_signed(offset->type.dtype)) offset = emit.cast(offset, i64);
  return emit.elementwise(Fn::AddPtr, {pointer, op == Operator::Sub ? emit.apply(Fn::Neg, {offset}) : offset});
}

/// Constants are typed by their values here, whatever they are compared with.
Value* compare(Evaluator& evaluator, Operator op, const Object& left, const Object& right) {
  constexpr Fn kComparisons[] = {Fn::Eq, Fn::Ne, Fn::Lt, Fn::Le, Fn::Gt, Fn::Ge};
  front::Emitter& emit = emitter_of(evaluator);
  const auto typed = [&](const Object& operand) {
    Value* value = to_tensor(evaluator, operand);
    return Object::of(value->type.is_pointer() ? emit.bitcast(value, u64) : value);
  };
  const Fn fn = kComparisons[static_cast<int>(op) - static_cast<int>(Operator::Eq)];
  return emit.apply(fn, promote(evaluator, typed(left), typed(right)));
}

/// Whether the sign is kept depends on the left operand as it was written, not on the type that the two meet in.
Value* shift_right(front::Emitter& emit, const Values& operands, DType written) {
  const DType type = operands[0]->type.dtype;
  if (type == boolean) return apply(emit, Fn::Shr, operands);
  const DType as = is_signed(written) ? signed_of_size(size_of(type)) : unsigned_of_size(size_of(type));
  return emit.cast(emit.apply(Fn::Shr, {emit.cast(operands[0], as), emit.cast(operands[1], as)}), type);
}

Fn function_of(Operator op) {
  switch (op) {
    case Operator::Add: return Fn::Add;
    case Operator::Sub: return Fn::Sub;
    case Operator::Mul: return Fn::Mul;
    case Operator::Mod: return Fn::Rem;
    case Operator::Shl: return Fn::Shl;
    case Operator::And: return Fn::And;
    case Operator::Or: return Fn::Or;
    case Operator::Xor: return Fn::Xor;
    default: return Fn::Div;
  }
}

}  // namespace

const front::Dialect kDialect = {common_type, spell};

front::Emitter& emitter_of(Evaluator& evaluator) {
  if (evaluator.lowering == nullptr) evaluator.fail("this works only inside a kernel");
  return evaluator.lowering->emit();
}

DType literal_type(Heap& heap, const Object& number) {
  if (number.is(Kind::Bool)) return boolean;
  if (number.is(Kind::Real)) {
    const double size = std::abs(number.real);
    return !std::isfinite(size) || size == 0 || (size >= FLT_MIN && size <= FLT_MAX) ? f32 : f64;
  }
  for (const DType type : {i32, u32, i64, u64}) {
    if (holds(type, number.integer)) return type;
  }
  heap.fail("the integer {} does not fit 64 bits", number.integer);
}

Value* to_tensor(Evaluator& evaluator, const Object& object) {
  if (object.is_tensor()) return object.tensor;
  if (object.is(Kind::Path)) refuse_unknown(evaluator, object);
  if (!object.is_number()) evaluator.fail("this needs a tensor or a number, not {}", describe(object));
  return convert(evaluator, object, {literal_type(evaluator, object)});
}

Value* convert(Evaluator& evaluator, const Object& object, const ir::Type& type) {
  front::Emitter& emit = emitter_of(evaluator);
  if (object.is_number() && !type.is_pointer()) {
    if (type.dtype == boolean) return emit.integer({boolean}, object.as_real() != 0 ? 1 : 0);
    if (object.is(Kind::Real) || is_float(type.dtype)) return emit.real({type.dtype}, object.as_real());
    return emit.constant({type.dtype}, static_cast<Bits>(object.integer));
  }
  Value* value = to_tensor(evaluator, object);
  const ir::Type& own = value->type;
  if (!own.is_pointer() && !type.is_pointer()) return emit.cast(value, type.dtype);
  if (is_float(own.storage()) || is_float(type.storage())) {
    evaluator.fail("cannot convert {} to {}", spell(own), spell(type.with_shape({})));
  }
  if (!type.is_pointer()) return emit.cast(emit.bitcast(value, u64), type.dtype);
  return emit.bitcast(own.is_pointer() ? value : emit.cast(value, u64), type.dtype, type.indirection);
}

DType promote_integers(DType a, DType b) {
  if (width_of(a) != width_of(b)) return width_of(a) > width_of(b) ? a : b;
  return is_signed(a) ? b : a;
}

Values promote(Evaluator& evaluator, const Object& a, const Object& b, bool divides) {
  const DType type = meeting_type(evaluator, a, b, divides);
  for (const Object* operand : {&a, &b}) {
    if (operand->is_whole() && !is_float(type) && !holds(type, operand->integer)) {
      evaluator.fail("the constant {} does not fit {}, the type of this operation", operand->integer, spell({type}));
    }
  }
  return emitter_of(evaluator).broadcast_together({convert(evaluator, a, {type}), convert(evaluator, b, {type})});
}

Value* unary(Evaluator& evaluator, Operator op, Value* operand) {
  front::Emitter& emit = emitter_of(evaluator);
  const ir::Type& type = operand->type;
  if (op == Operator::Not) return emit.negate(emit.truth(operand));
  if (type.is_pointer() || (op == Operator::Invert && is_float(type.dtype))) {
    evaluator.fail("'{}' cannot take {}", spelling_of(op), spell(type));
  }
  if (op == Operator::Pos) return operand;
  // Triton subtracts from zero, so it never makes -0.0 of 0.0.
  if (op == Operator::Neg && is_float(type.dtype)) return emit.apply(Fn::Sub, {emit.real(type, 0), operand});
  return apply(emit, op == Operator::Neg ? Fn::Neg : Fn::Not, {operand});
}

Value* binary(Evaluator& evaluator, Operator op, const Object& left, const Object& right) {
  front::Emitter& emit = emitter_of(evaluator);
  if (is_comparison(op)) return compare(evaluator, op, left, right);
  if (is_pointer(left) || is_pointer(right)) return advance(evaluator, op, left, right);
  if (op == Operator::MatMul) evaluator.fail("'@' is not supported; use tl.dot");
  Values operands = promote(evaluator, left, right, op >= Operator::Div && op <= Operator::Mod);
  const DType type = operands[0]->type.dtype;
  if (is_float(type) && (op == Operator::FloorDiv || op >= Operator::Shl)) {
    evaluator.fail("'{}' needs integers, not {}", spelling_of(op), spell({type}));
  }
  if (op == Operator::Pow) {
    if (type == boolean) evaluator.fail("'**' cannot take int1");
    return front::call_builtin(emit, "power", operands, kDialect);
  }
  if (op == Operator::Shr) return shift_right(emit, operands, (left.is_tensor() ? left : right).tensor->type.dtype);
  if (op == Operator::Div && !is_float(type)) operands = {emit.cast(operands[0], f32), emit.cast(operands[1], f32)};
  return apply(emit, function_of(op), std::move(operands));
}

Value* magnitude(Evaluator& evaluator, Value* operand) { return apply(emitter_of(evaluator), Fn::Abs, {operand}); }

Value* extremum(Evaluator& evaluator, Fn fn, const Object& a, const Object& b, bool propagate_nan) {
  front::Emitter& emit = emitter_of(evaluator);
  const auto typed = [&](const Object& operand) {
    Value* value = to_tensor(evaluator, operand);
    return Object::of(value->type.storage() == bf16 ? emit.cast(value, f32) : value);
  };
  Values operands = promote(evaluator, typed(a), typed(b));
  if (propagate_nan && is_float(operands[0]->type.dtype)) fn = fn == Fn::Min ? Fn::MinNan : Fn::MaxNan;
  return apply(emit, fn, std::move(operands));
}

}  // namespace tw::triton
