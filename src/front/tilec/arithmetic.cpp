#include "front/tilec/arithmetic.hpp"

#include <numeric>

namespace tw::tilec {
namespace {

using front::Emitter;
using ir::Fn;
using ir::Value;
using Kind = BinaryOperator::Kind;

[[noreturn]] void refuse(Emitter& emit, const BinaryOperator& op, const Operand& left, const Operand& right) {
  fail_at(emit.loc(), "'{}' cannot take {} and {}{}", op.spelling, spell(left.type()), spell(right.type()),
          op.fn == Fn::Rem ? "; fmod takes floats" : "");
}

bool is_whole(const Operand& operand) { return !operand.type().is_pointer() && !is_float(operand.type().dtype); }

Operand advance(Emitter& emit, const Operand& pointer, Value* index, bool backwards) {
  index = emit.cast(index, promoted(index->type.dtype));
  if (backwards) index = emit.apply(Fn::Neg, {is_signed(index->type.dtype) ? index : emit.cast(index, i64)});
  return {emit.elementwise(Fn::AddPtr, {pointer.value, index}), pointer.qualifiers};
}

Operand pointer_arithmetic(Emitter& emit, const BinaryOperator& op, const Operand& left, const Operand& right) {
  const bool is_sum = op.kind == Kind::Arithmetic && op.fn == Fn::Add;
  if ((is_sum || op.fn == Fn::Sub) && is_whole(right)) return advance(emit, left, right.value, !is_sum);
  if (is_sum && is_whole(left)) return advance(emit, right, left.value, false);

  const auto address = [&](const Operand& operand, DType type) {
    if (!operand.type().is_pointer() && !is_null_constant(operand.value)) refuse(emit, op, left, right);
    return operand.type().is_pointer() ? emit.bitcast(operand.value, type) : emit.cast(operand.value, type);
  };
  if (op.kind == Kind::Comparison) return {emit.elementwise(op.fn, {address(left, u64), address(right, u64)})};
  if (op.fn != Fn::Sub || left.type().with_shape({}) != right.type().with_shape({})) refuse(emit, op, left, right);
  Value* bytes = emit.elementwise(Fn::Sub, {address(left, i64), address(right, i64)});
  return {emit.elementwise(Fn::Shr, {bytes, emit.integer({i64}, ceil_log2(size_of(left.type().pointee().storage())))})};
}

Value* range(Emitter& emit, const Operand& left, const Operand& right) {
  const std::optional<std::int64_t> first = front::constant_integer(left.value);
  const std::optional<std::int64_t> end = front::constant_integer(right.value);
  if (!first || !end) fail_at(emit.loc(), "the bounds of a range must be integer constants; write start + 0 ... N");
  if (*first >= *end) fail_at(emit.loc(), "the range {} ... {} is empty", *first, *end);
  if (*first < INT32_MIN || *end - 1 > INT32_MAX) fail_at(emit.loc(), "the values of a range must fit an int");
  Value* indices = emit.iota(static_cast<int>(std::min<std::int64_t>(*end - *first, INT32_MAX)));
  return *first == 0 ? indices : emit.elementwise(Fn::Add, {emit.integer({i32}, *first), indices});
}

/// The bool that `value` is or was widened from, else null.
Value* as_bool(Value* value) { return value->type.dtype == boolean ? value : front::cast_from(value, boolean); }

}  // namespace

Operand apply_unary(Emitter& emit, char op, const Operand& operand) {
  const ir::Type& type = operand.type();
  if (op == '!') return {emit.negate(emit.truth(operand.value))};
  if (op == '^') {
    if (type.is_scalar()) fail_at(emit.loc(), "'^' transposes a tile, and cannot take {}", spell(type));
    std::vector<int> order(type.shape.size());
    std::iota(order.begin(), order.end(), 1);
    order.back() = 0;
    return {emit.permute(operand.value, order), operand.qualifiers};
  }
  if (type.is_pointer() || (op == '~' && is_float(type.dtype))) {
    fail_at(emit.loc(), "'{}' cannot take {}", op, spell(type));
  }
  Value* value = emit.cast(operand.value, promoted(type.dtype));
  return {op == '+' ? value : emit.apply(op == '-' ? Fn::Neg : Fn::Not, {value})};
}

Operand apply_binary(Emitter& emit, const BinaryOperator& op, const Operand& left, const Operand& right) {
  if (op.kind == Kind::Range) return {range(emit, left, right)};
  if (op.kind == Kind::Product) return {front::matrix_product(emit, left.value, right.value, false, kDialect)};
  if (left.type().is_pointer() || right.type().is_pointer()) return pointer_arithmetic(emit, op, left, right);

  const DType type = common_type(left.type().dtype, right.type().dtype);
  if (is_float(type) && (op.kind == Kind::Bitwise || op.kind == Kind::Shift || op.fn == Fn::Rem)) {
    refuse(emit, op, left, right);
  }
  if (op.kind == Kind::Shift) {
    return {front::shift(emit, op.fn, emit.cast(left.value, promoted(left.type().dtype)), right.value)};
  }
  // The result of `m1 & m2` is an int, but one that folds back to the plain mask where it is used as one.
  if (op.kind == Kind::Bitwise && as_bool(left.value) != nullptr && as_bool(right.value) != nullptr) {
    return {emit.cast(emit.elementwise(op.fn, {as_bool(left.value), as_bool(right.value)}), type)};
  }
  return {emit.elementwise(op.fn, {emit.cast(left.value, type), emit.cast(right.value, type)})};
}

}  // namespace tw::tilec
