#include "front/tilec/types.hpp"

#include <algorithm>

namespace tw::tilec {
namespace {

using ir::Shape;
using ir::Value;

bool stretches_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(), [](int a, int b) { return a == b || a == 1; });
}

/// A lower rank takes the same elements in order, and so does `from` with extents of 1 after it.
bool reshapes_to(const Shape& from, const Shape& to) {
  return ir::element_count(from) == ir::element_count(to) &&
         (to.size() < from.size() || std::equal(from.begin(), from.end(), to.begin()));
}

Value* convert_shape(front::Emitter& emit, Value* value, const Shape& shape) {
  if (stretches_to(value->type.shape, shape)) return emit.broadcast(value, shape);
  if (value->type.size() == 1) return emit.broadcast(emit.reshape(value, {}), shape);
  return reshapes_to(value->type.shape, shape) ? emit.reshape(value, shape) : nullptr;
}

Value* convert_elements(front::Emitter& emit, const Operand& operand, const CType& to, Conversion conversion) {
  Value* value = operand.value;
  const ir::Type& from = value->type;
  const bool is_explicit = conversion == Conversion::Explicit;
  if (!to.ir.is_pointer()) {
    if (!from.is_pointer()) return emit.cast(value, to.ir.dtype);
    const bool fits = to.ir.dtype == boolean || (is_explicit && is_integer(to.ir.dtype));
    return fits ? emit.cast(emit.bitcast(value, u64), to.ir.dtype) : nullptr;
  }
  if (!from.is_pointer()) {
    const bool fits = is_null_constant(value) || (is_explicit && !is_float(from.dtype));
    return fits ? emit.bitcast(emit.cast(value, u64), to.ir.dtype, to.ir.indirection) : nullptr;
  }
  const bool fits = is_explicit || operand.qualifiers.is_void || to.qualifiers.is_void ||
                    (from.dtype == to.ir.dtype && from.indirection == to.ir.indirection);
  return fits ? emit.bitcast(value, to.ir.dtype, to.ir.indirection) : nullptr;
}

}  // namespace

std::string spell(const ir::Type& type) {
  static constexpr std::array<std::string_view, kAllDTypes.size()> kNames = {
      "bool", "char", "short", "int",    "long", "unsigned char", "unsigned short", "unsigned int", "unsigned long",
      "half", "bf16", "float", "double", "e4m3", "e5m2"};
  return std::string(kNames[static_cast<int>(type.dtype)]).append(type.indirection, '*') +
         (type.is_scalar() ? "" : ir::to_string(type.shape));
}

DType promoted(DType type) {
  if (is_fp8(type)) return f32;
  return !is_float(type) && size_of(type) < 4 ? i32 : type;
}

DType common_type(DType a, DType b) {
  a = promoted(a);
  b = promoted(b);
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (size_of(a) != size_of(b)) return size_of(a) > size_of(b) ? a : b;
  if (a == b) return a;
  return is_float(a) ? f32 : unsigned_of_size(size_of(a));
}

DType choice_type(DType a, DType b) {
  if (a == b || (is_float(a) && !is_float(b))) return a;
  return is_float(b) && !is_float(a) ? b : common_type(a, b);
}

bool is_null_constant(const Value* value) { return front::constant_integer(value) == 0; }

Operand convert(front::Emitter& emit, const Operand& operand, const CType& to, Conversion conversion) {
  Value* value = convert_elements(emit, operand, to, conversion);
  if (value == nullptr) {
    const bool cast_helps = !is_float(operand.type().storage()) && !is_float(to.ir.storage());
    fail_at(emit.loc(), "cannot convert {} to {}{}", spell(operand.type()), spell(to.ir),
            cast_helps ? " without a cast" : "");
  }
  value = convert_shape(emit, value, to.ir.shape);
  if (value == nullptr) {
    fail_at(emit.loc(), "cannot convert {} to {}: the shapes do not fit", spell(operand.type()), spell(to.ir));
  }
  return {value, to.qualifiers};
}

Value* reinterpret(front::Emitter& emit, Value* value, const ir::Type& to) {
  const int from_size = size_of(value->type.storage());
  const int to_size = size_of(to.storage());
  if (from_size != to_size) {
    // Each wide element is a row of narrow ones, which sit at these bit positions within it.
    const DType wide = unsigned_of_size(std::max(from_size, to_size));
    const int parts = size_of(wide) / std::min(from_size, to_size);
    const int rows = std::min(value->type.size(), to.size());
    Value* positions = emit.elementwise(ir::Fn::Mul, {emit.iota(parts), emit.integer({i32}, bits_of(wide) / parts)});
    positions = emit.cast(positions, wide);
    value = emit.cast(emit.bitcast(value, unsigned_of_size(from_size)), wide);
    if (from_size < to_size) {
      value =
          emit.reduce(emit.elementwise(ir::Fn::Shl, {emit.reshape(value, {rows, parts}), positions}), 1, ir::Fn::Or);
    } else {
      value = emit.elementwise(ir::Fn::Shr, {emit.reshape(value, {rows, 1}), positions});
      value = emit.cast(value, unsigned_of_size(to_size));
    }
  }
  return emit.reshape(emit.bitcast(value, to.dtype, to.indirection), to.shape);
}

}  // namespace tw::tilec
