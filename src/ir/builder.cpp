#include "ir/builder.hpp"

#include <algorithm>
#include <utility>

namespace tw::ir {

std::vector<Type> types_of(const Values& values) {
  std::vector<Type> types;
  types.reserve(values.size());
  for (const Value* value : values) types.push_back(value->type);
  return types;
}

Values Builder::create(OpKind kind, Attrs attrs, Values operands, const std::vector<Type>& results,
                       std::vector<Block*> regions) {
  Op* op = function_->make_op(kind, std::move(attrs), std::move(operands), std::move(regions), loc_);
  for (const Type& type : results) function_->add_result(*op, type);
  op->parent = block_;
  block_->ops.push_back(op);
  return op->results;
}

Value* Builder::single(OpKind kind, Attrs attrs, Values operands, const Type& result) {
  return create(kind, std::move(attrs), std::move(operands), {result}, {}).front();
}

Block* Builder::region(const std::vector<Type>& arguments, const std::function<Values(const Values&)>& fill) {
  Block* inner = function_->make_block();
  for (const Type& type : arguments) function_->add_argument(*inner, type);
  Block* outer = std::exchange(block_, inner);
  const Loc outer_loc = loc_;
  inner->yields = fill(Values(inner->args));
  block_ = outer;
  loc_ = outer_loc;
  return inner;
}

Value* Builder::constant(const Type& type, Bits bits) {
  return broadcast(single(OpKind::Const, {.bits = canonical(type.storage(), bits)}, {}, type.with_shape({})),
                   type.shape);
}

Value* Builder::program_id(int axis) { return single(OpKind::ProgramId, {.axis = axis}, {}, {i32}); }
Value* Builder::num_programs(int axis) { return single(OpKind::NumPrograms, {.axis = axis}, {}, {i32}); }
Value* Builder::iota(int extent) { return single(OpKind::Iota, {}, {}, {i32, {extent}}); }

Value* Builder::apply(Fn fn, Values operands) {
  const Type& type = operands[fn == Fn::Select ? 1 : 0]->type;
  return single(OpKind::Elementwise, {.fn = fn}, std::move(operands),
                info(fn).domain == Domain::Compare ? type.with_dtype(boolean) : type);
}

Value* Builder::multiple_of(Value* value, std::int64_t divisor) {
  return single(OpKind::MultipleOf, {.bits = static_cast<Bits>(divisor)}, {value}, value->type);
}

Value* Builder::cast(Value* value, DType to, bool exact) {
  if (value->type.dtype == to) return value;
  return single(OpKind::Elementwise, {.fn = Fn::Cast, .exact = exact}, {value}, value->type.with_dtype(to));
}

Value* Builder::bitcast(Value* value, DType to, int indirection) {
  const Type type{to, value->type.shape, indirection};
  return type == value->type ? value : single(OpKind::Elementwise, {.fn = Fn::Bitcast}, {value}, type);
}

Value* Builder::broadcast(Value* value, const Shape& shape) {
  if (!value->type.is_scalar() && value->type.rank() < count(shape)) {
    Shape padded(shape.size() - value->type.shape.size(), 1);
    for (const int extent : value->type.shape) padded.push_back(extent);
    value = reshape(value, padded);
  }
  return value->type.shape == shape ? value : single(OpKind::Broadcast, {}, {value}, value->type.with_shape(shape));
}

Value* Builder::reshape(Value* value, const Shape& shape) {
  return value->type.shape == shape ? value : single(OpKind::Reshape, {}, {value}, value->type.with_shape(shape));
}

Value* Builder::permute(Value* value, std::vector<int> order) {
  if (std::is_sorted(order.begin(), order.end())) return value;
  Shape shape;
  for (const int axis : order) shape.push_back(value->type.shape[axis]);
  return single(OpKind::Permute, {.order = std::move(order)}, {value}, value->type.with_shape(shape));
}

Value* Builder::gather(Value* source, Value* indices, int axis) {
  return single(OpKind::Gather, {.axis = axis}, {source, indices}, source->type.with_shape(indices->type.shape));
}

Block* Builder::combiner_region(const Values& operands, const Combiner& combine) {
  std::vector<Type> scalars;
  for (int side = 0; side < 2; ++side) {
    for (const Value* operand : operands) scalars.push_back(operand->type.with_shape({}));
  }
  return region(scalars, [&](const Values& args) {
    const auto middle = args.begin() + count(operands);
    return combine({args.begin(), middle}, {middle, args.end()});
  });
}

Values Builder::reduce(const Values& operands, int axis, const Combiner& combine) {
  std::vector<Type> results = types_of(operands);
  for (Type& type : results) type.shape.erase(type.shape.begin() + axis);
  return create(OpKind::Reduce, {.axis = axis}, operands, results, {combiner_region(operands, combine)});
}

Value* Builder::reduce(Value* operand, int axis, Fn fn) {
  const auto combine = [&](const Values& left, const Values& right) { return Values{apply(fn, {left[0], right[0]})}; };
  return reduce({operand}, axis, combine).front();
}

Values Builder::scan(const Values& operands, int axis, bool reverse, const Combiner& combine) {
  return create(OpKind::Scan, {.reverse = reverse, .axis = axis}, operands, types_of(operands),
                {combiner_region(operands, combine)});
}

Value* Builder::dot(Value* a, Value* b, Value* c, bool allow_tf32) {
  Type type = a->type.with_dtype(dot_result(a->type.dtype));
  type.shape.back() = b->type.shape.back();
  return single(OpKind::Dot, {.allow_tf32 = allow_tf32}, {a, b, c != nullptr ? c : constant(type, 0)}, type);
}

Value* Builder::mask_or_true(Value* mask, const Value* pointer) {
  return mask != nullptr ? mask : constant(pointer->type.with_dtype(boolean), 1);
}

Value* Builder::load(Value* pointer, Value* mask, Value* other, const Attrs& attrs) {
  const Type type = pointer->type.pointee();
  return single(OpKind::Load, attrs,
                {pointer, mask_or_true(mask, pointer), other != nullptr ? other : constant(type, 0)}, type);
}

void Builder::store(Value* pointer, Value* value, Value* mask, const Attrs& attrs) {
  create(OpKind::Store, attrs, {pointer, value, mask_or_true(mask, pointer)}, {}, {});
}

Value* Builder::atomic(const Attrs& attrs, Value* pointer, Value* value, Value* mask, Value* expected) {
  Values operands = {pointer, value, mask_or_true(mask, pointer)};
  if (expected != nullptr) operands.push_back(expected);
  return single(OpKind::Atomic, attrs, std::move(operands), value->type);
}

void Builder::barrier() { create(OpKind::Barrier, {}, {}, {}, {}); }

Values Builder::for_loop(Value* trips, const Values& inits, Block* body) {
  Values operands = {trips};
  operands.insert(operands.end(), inits.begin(), inits.end());
  return create(OpKind::For, {}, std::move(operands), types_of(inits), {body});
}

Values Builder::while_loop(const Values& inits, Block* condition, Block* body) {
  return create(OpKind::While, {}, inits, types_of(inits), {condition, body});
}

Values Builder::branch(Value* condition, Block* then_block, Block* else_block) {
  return create(OpKind::If, {}, {condition}, types_of(then_block->yields), {then_block, else_block});
}

}  // namespace tw::ir
