#include "front/emitter.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/evaluate.hpp"

namespace tw::front {

using ir::Fn;
using ir::Shape;
using ir::Value;
using ir::Values;

namespace {

/// Such arithmetic is exact where it makes an offset, which is not known yet, so it cannot be folded to wrap.
bool overflows_i32(Fn fn, Bits a, Bits b) {
  if (fn != Fn::Add && fn != Fn::Sub && fn != Fn::Mul && fn != Fn::Neg) return false;
  const Bits exact = ir::evaluate({fn, i64, i64}, a, b);
  return exact != canonical(i32, exact);
}

/// Whether a value of `narrow` survives the way through `wide`. Casts from i32 stay: they mark where offsets wrap.
bool round_trips(DType narrow, DType wide) {
  if (narrow == boolean) return true;
  if (size_of(narrow) >= 4 || size_of(wide) < 4) return false;
  return is_integer(narrow) ? is_integer(wide) : is_float(wide) && narrow != e5m2;
}

}  // namespace

Values Emitter::create(ir::OpKind kind, ir::Attrs attrs, Values operands, const std::vector<ir::Type>& results,
                       std::vector<ir::Block*> regions) {
  for (const ir::Type& type : results) check_shape(type.shape);
  if (kind == ir::OpKind::Elementwise) {
    if (Value* simpler = fold(attrs.fn, operands, results.front())) return {simpler};
  }
  spend();
  return Builder::create(kind, std::move(attrs), std::move(operands), results, std::move(regions));
}

Value* Emitter::fold(Fn fn, const Values& operands, const ir::Type& result) {
  if (fn == Fn::AddPtr) return nullptr;
  std::array<Bits, 3> bits{};
  int known = 0;
  for (; known < count(operands); ++known) {
    const std::optional<Bits> operand = ir::constant_bits(operands[known]);
    if (!operand) break;
    bits[known] = *operand;
  }
  if (fn == Fn::Select && known > 0) return operands[bits[0] != 0 ? 1 : 2];
  const DType type = operands.back()->type.storage();
  if (known == count(operands)) {
    if (type == i32 && overflows_i32(fn, bits[0], bits[1])) return nullptr;
    return constant(result, ir::evaluate({fn, type, result.storage()}, bits[0], bits[1], bits[2]));
  }
  if (fn == Fn::Cast) return round_trips(result.dtype, type) ? cast_from(operands[0], result.dtype) : nullptr;
  return type == boolean ? simplify_logic(fn, operands) : nullptr;
}

/// Keeps masks and flags in the plain form that the analyses read.
Value* Emitter::simplify_logic(Fn fn, const Values& operands) {
  if (fn == Fn::Not) {
    const ir::Op* inner = ir::defined_by(operands[0], Fn::Not);
    return inner != nullptr ? inner->operands[0] : nullptr;
  }
  if (fn == Fn::Select) {
    if (ir::constant_bits(operands[2]) == 0) return apply(Fn::And, {operands[0], operands[1]});
    if (ir::constant_bits(operands[1]) == 1) return apply(Fn::Or, {operands[0], operands[2]});
  }
  if (fn != Fn::And && fn != Fn::Or) return nullptr;
  if (operands[0] == operands[1]) return operands[0];
  for (int side = 0; side < 2; ++side) {
    if (const std::optional<Bits> bits = ir::constant_bits(operands[side])) {
      const bool decides = (*bits != 0) == (fn == Fn::Or);
      return operands[decides ? side : 1 - side];
    }
  }
  return nullptr;
}

void Emitter::spend() {
  if (++size_ > kMaxKernelSize) {
    fail_at(loc(), "the kernel is too large: the limit is {} operations, with functions inlined", kMaxKernelSize);
  }
}

void Emitter::check_shape(const Shape& shape) const {
  if (count(shape) > ir::kMaxRank) {
    fail_at(loc(), "a tile has {} axes, and the limit is {}", shape.size(), ir::kMaxRank);
  }
  if (ir::element_count(shape) > ir::kMaxTileElements) {
    fail_at(loc(), "a tile of shape {} is too large: the limit is {} elements", ir::to_string(shape),
            ir::kMaxTileElements);
  }
}

Shape Emitter::common_shape(const Shape& a, const Shape& b) const {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape shape = a.size() < b.size() ? b : a;
  const int skipped = count(shape) - count(shorter);
  for (int axis = 0; axis < count(shorter); ++axis) {
    int& extent = shape[skipped + axis];
    if (extent != shorter[axis] && extent != 1 && shorter[axis] != 1) {
      fail_at(loc(), "shapes {} and {} do not broadcast together", ir::to_string(a), ir::to_string(b));
    }
    extent = std::max(extent, shorter[axis]);
  }
  return shape;
}

Values Emitter::broadcast_together(Values values) {
  Shape shape;
  for (const Value* value : values) shape = common_shape(shape, value->type.shape);
  for (Value*& value : values) value = broadcast(value, shape);
  return values;
}

Value* Emitter::truth(Value* value) { return cast(value->type.is_pointer() ? bitcast(value, u64) : value, boolean); }

Value* Emitter::project(Value* condition, const Shape& shape) {
  Shape kept = condition->type.shape;
  const int surplus = count(kept) - count(shape);
  for (int axis = count(kept) - 1; axis >= 0; --axis) {
    if (kept[axis] == 1 || (axis >= surplus && kept[axis] == shape[axis - surplus])) continue;
    condition = reduce(condition, axis, Fn::Or);
    kept[axis] = 1;
  }
  if (surplus > 0) kept.erase(kept.begin(), kept.begin() + surplus);
  return broadcast(condition->type.is_scalar() ? condition : reshape(condition, kept), shape);
}

void Emitter::append(ir::Op& op) {
  op.parent = &block();
  block().ops.push_back(&op);
}

void Emitter::splice(ir::Block& from) {
  for (ir::Op* op : from.ops) append(*op);
  from.ops.clear();
}

std::optional<std::int64_t> constant_integer(const Value* value) {
  const ir::Type& type = value->type;
  if (!type.is_scalar() || type.is_pointer() || is_float(type.dtype)) return std::nullopt;
  const std::optional<Bits> bits = ir::constant_bits(value);
  if (!bits) return std::nullopt;
  const auto number = static_cast<std::int64_t>(*bits);
  return type.dtype == u64 && number < 0 ? std::numeric_limits<std::int64_t>::max() : number;
}

Value* cast_from(const Value* value, DType type) {
  const ir::Op* cast = ir::defined_by(value, Fn::Cast);
  return cast != nullptr && cast->operands[0]->type.dtype == type ? cast->operands[0] : nullptr;
}

}  // namespace tw::front
