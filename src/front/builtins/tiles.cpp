// The built-ins that are not elementwise.
#include <algorithm>
#include <numeric>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Value;

Value* build_program_id(const Call& call) { return call.emit.program_id(call.constant(0, 0, 2)); }
Value* build_num_programs(const Call& call) { return call.emit.num_programs(call.constant(0, 0, 2)); }

Value* build_barrier(const Call& call) {
  call.emit.barrier();
  return nullptr;
}

Value* build_extent(const Call& call) {
  const int axis = call.axis(1);
  return call.emit.integer({i32}, call.arguments[0]->type.shape[axis]);
}

Value* build_scan(const Call& call) {
  Emitter& emit = call.emit;
  const DType own = call.number(0)->type.dtype;
  const DType type = own == boolean ? i32 : own;
  const auto combine = [&](const ir::Values& left, const ir::Values& right) {
    return ir::Values{emit.apply(call.builtin.fn, {left[0], right[0]})};
  };
  Value* wide = emit.cast(call.arguments[0], is_narrow_float(type) ? f32 : type);
  return emit.cast(emit.scan({wide}, call.axis(1), false, combine).front(), type);
}

Value* build_gather(const Call& call) {
  Emitter& emit = call.emit;
  Value* source = call.arguments[0];
  const int axis = call.axis(2);
  Num indices(emit, call.integer(1));
  if (size_of(indices.dtype()) >= 4 && indices.dtype() != i32) {
    // Narrowing must not bring an index that is out of range back into it.
    indices = apply(ir::Fn::Min, apply(ir::Fn::Max, indices, indices.like(0)), indices.like(ir::kMaxTileElements));
  }
  const ir::Shape& written = indices.value()->type.shape;
  if (count(written) > source->type.rank()) call.refuse(1, "of no higher rank than the tile");
  ir::Shape line = source->type.shape;
  line[axis] = 1;
  const ir::Shape shape = emit.common_shape(line, written);
  line = shape;
  line[axis] = source->type.shape[axis];
  Value* result = emit.gather(emit.broadcast(source, line), emit.broadcast(indices.to(i32).value(), shape), axis);
  if (!written.empty()) return result;
  line.erase(line.begin() + axis);
  return emit.reshape(result, line);
}

Value* build_reshape(const Call& call) {
  ir::Shape shape;
  for (int i = 1; call.has(i); ++i) shape.push_back(call.constant(i, 1, ir::kMaxTileElements));
  const ir::Type& type = call.arguments[0]->type;
  if (ir::element_count(shape) != type.size()) {
    fail_at(call.emit.loc(), "cannot reshape {} to {}: the numbers of elements differ", call.dialect.spell(type),
            ir::to_string(shape));
  }
  return call.emit.reshape(call.arguments[0], shape);
}

Value* build_dot_tf32(const Call& call) {
  return matrix_product(call.emit, call.arguments[0], call.arguments[1], true, call.dialect);
}

/// Result axis i is axis i + `by`, counted round.
Value* rotate_axes(Emitter& emit, Value* tile, int by) {
  std::vector<int> order(tile->type.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + by, order.end());
  return emit.permute(tile, order);
}

}  // namespace

Value* matrix_product(Emitter& emit, Value* a, Value* b, bool allow_tf32, const Dialect& dialect) {
  const ir::Type& left = a->type;
  const ir::Type& right = b->type;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) fail_at(emit.loc(), "cannot multiply {} by {}: {}", dialect.spell(left), dialect.spell(right), rule);
  };
  require(!left.is_pointer() && !right.is_pointer(), "the elements must be numbers");
  require(left.rank() >= 2 && left.rank() == right.rank(), "both must be tiles of one rank, 2 or more");
  require(left.dtype == right.dtype || (is_fp8(left.dtype) && is_fp8(right.dtype)), "the element types differ");
  require(left.shape[1] == right.shape[0], "the inner extents differ");
  require(std::equal(left.shape.begin() + 2, left.shape.end(), right.shape.begin() + 2), "the batch extents differ");
  allow_tf32 &= left.dtype == f32;
  if (left.dtype == boolean || left.dtype == i16 || left.dtype == u16) {
    a = emit.cast(a, i32);
    b = emit.cast(b, i32);
  }
  if (left.rank() == 2) return emit.dot(a, b, nullptr, allow_tf32);

  const int batch = left.size() / (left.shape[0] * left.shape[1]);
  for (Value** tile : {&a, &b}) {
    const ir::Shape& shape = (*tile)->type.shape;
    *tile = rotate_axes(emit, emit.reshape(*tile, {shape[0], shape[1], batch}), 2);
  }
  ir::Shape shape = left.shape;
  shape[1] = right.shape[1];
  return emit.reshape(rotate_axes(emit, emit.dot(a, b, nullptr, allow_tf32), 1), shape);
}

void add_tile_functions(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                {"get_program_id", Raw, 1, 1, build_program_id},
                                {"get_num_programs", Raw, 1, 1, build_num_programs},
                                {"__debug_barrier", Raw, 0, 0, build_barrier},
                                {"extent", Raw, 1, 2, build_extent},
                                {"cumsum", Raw, 1, 2, build_scan, ir::Fn::Add},
                                {"cumprod", Raw, 1, 2, build_scan, ir::Fn::Mul},
                                {"gather", Raw, 2, 3, build_gather},
                                {"reshape", Raw, 1, 1 + ir::kMaxRank, build_reshape},
                                {"dot_tf32", Raw, 2, 2, build_dot_tf32},
                            });
}

}  // namespace tw::front
