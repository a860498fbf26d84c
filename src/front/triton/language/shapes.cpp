// Making tiles and ranges, and rearranging tiles.
#include <algorithm>
#include <numeric>

#include "front/builtins/arrange.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"
#include "ir/flow.hpp"

namespace tw::triton {
namespace {

using ir::Shape;
using ir::Value;

Object program_id(Call& call) { return Object::of(call.emit().program_id(call.bounded(0, 0, 2))); }
Object num_programs(Call& call) { return Object::of(call.emit().num_programs(call.bounded(0, 0, 2))); }

Object arange(Call& call) {
  const int start = call.bounded(0, INT32_MIN, INT32_MAX - 1);
  const int last = static_cast<int>(std::min<std::int64_t>(std::int64_t{start} + ir::kMaxTileElements, INT32_MAX));
  Value* iota = call.emit().iota(call.bounded(1, start + 1, last) - start);
  return Object::of(start == 0 ? iota : call.emit().apply(ir::Fn::Add, {iota, call.emit().integer(iota->type, start)}));
}

/// The hints of tl.range change no result, and the back ends make those choices themselves.
Object range(Call& call) {
  const Keywords parts = {{"start", call.has(1) ? call[0] : Object::of_int(0)},
                          {"end", call[call.has(1) ? 1 : 0]},
                          {"step", call.has(2) ? call[2] : Object::of_int(1)}};
  return call.evaluator.record(call.detail != 0 ? "static_range" : "range", parts);
}

Object filled(Call& call, const Shape& shape, const Object& value, const ir::Type& type) {
  Value* element = convert(call.evaluator, value, type);
  if (element->type.size() != 1) call.refuse(1, "a scalar");
  return Object::of(call.emit().broadcast(call.emit().reshape(element, {}), shape));
}

Object full(Call& call) { return filled(call, to_shape(call.evaluator, call[0]), call[1], call.type(2)); }
Object zeros(Call& call) { return filled(call, to_shape(call.evaluator, call[0]), Object::of_int(0), call.type(1)); }
Object zeros_like(Call& call) { return Object::of(call.emit().constant(call.tensor(0)->type, 0)); }

/// `f(x, (2, 3))`, `f(x, 2, 3)` and `f(x, shape=(2, 3))` are the same call.
Object spread(Call& call) {
  if (call.has(1)) return call[1];
  return call.rest.size() == 1 && call.rest[0].is_sequence() ? call.rest[0] : call.evaluator.tuple(call.rest);
}

Object reshaped(Call& call, const Shape& shape) {
  Value* tile = call.tensor(0);
  if (ir::element_count(shape) != tile->type.size()) {
    call.evaluator.fail("cannot reshape {} to {}: the numbers of elements differ", spell(tile->type),
                        ir::to_string(shape));
  }
  return Object::of(call.emit().reshape(tile, shape));
}

Object reshape(Call& call) { return reshaped(call, to_shape(call.evaluator, spread(call))); }
Object ravel(Call& call) { return reshaped(call, {call.tensor(0)->type.size()}); }
Object item(Call& call) { return reshaped(call, {}); }

Object broadcast_to(Call& call) {
  return Object::of(stretch(call.evaluator, call.tensor(0), to_shape(call.evaluator, spread(call)), "this tensor"));
}

Object broadcast(Call& call) {
  return tuple_of(call.evaluator, call.emit().broadcast_together({call.tensor(0), call.tensor(1)}));
}

Object expand_dims(Call& call) {
  const Objects axes = call[1].is_sequence() ? call[1].items() : Objects{call[1]};
  Shape shape = call.tensor(0)->type.shape;
  std::vector<int> added;
  for (const Object& axis : axes) added.push_back(to_axis(call.evaluator, axis, count(shape) + count(axes)));
  std::sort(added.begin(), added.end());
  if (std::adjacent_find(added.begin(), added.end()) != added.end()) call.refuse(1, "axes that all differ");
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return reshaped(call, shape);
}

Object squeeze(Call& call) {
  Shape shape = call.tensor(0)->type.shape;
  const int axis = to_axis(call.evaluator, call[1], count(shape));
  if (shape[axis] != 1) call.refuse(1, "an axis of extent 1");
  shape.erase(shape.begin() + axis);
  return reshaped(call, shape);
}

/// With no order, the last two axes change places.
Object permute(Call& call) {
  Value* tile = call.tensor(0);
  const int rank = tile->type.rank();
  std::vector<int> order;
  for (const Object& axis : iterate(call.evaluator, spread(call))) order.push_back(to_axis(call.evaluator, axis, rank));
  if (order.empty()) {
    if (rank < 2) call.refuse(0, "a tile of two axes or more");
    order.resize(rank);
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[rank - 2], order[rank - 1]);
  }
  return Object::of(front::permute(call.emit(), tile, order));
}

int axis_or_last(Call& call, int index) {
  return to_axis(call.evaluator, call.has(index) ? call[index] : Object::of_int(-1), call.tensor(0)->type.rank());
}

Object flip(Call& call) { return Object::of(front::flip(call.emit(), call.tensor(0), axis_or_last(call, 1))); }
Object join(Call& call) { return Object::of(front::join(call.emit(), call.tensor(0), call.tensor(1))); }
Object split(Call& call) { return tuple_of(call.evaluator, front::split(call.emit(), call.tensor(0))); }
Object interleave(Call& call) { return Object::of(front::interleave(call.emit(), call.tensor(0), call.tensor(1))); }

Object cat(Call& call) {
  const int axis = to_axis(call.evaluator, call.has(3) ? call[3] : Object::of_int(0), call.tensor(0)->type.rank());
  return Object::of(front::concatenate(call.emit(), call.tensor(0), call.tensor(1), axis));
}

Object sort(Call& call) {
  return Object::of(front::sort(call.emit(), call.number(0), axis_or_last(call, 1), call.flag(2)));
}

Object topk(Call& call) {
  Value* tile = call.number(0);
  const int axis = axis_or_last(call, 2);
  return Object::of(
      front::sort(call.emit(), tile, axis, call.flag(3, true), call.bounded(1, 1, tile->type.shape[axis])));
}

Object gather(Call& call) {
  Value* source = call.tensor(0);
  if (call.tensor(1)->type.rank() != source->type.rank()) call.refuse(1, "of the rank of 'src'");
  Value* axis = call.emit().integer({i32}, axis_or_last(call, 2));
  return Object::of(front::call_builtin(call.emit(), "gather", {source, call.tensor(1), axis}, kDialect));
}

Object unchanged(Call& call) { return call[0]; }

/// A promise that is false must not change results, and the analyses prove most of the true ones by themselves. So it
/// only marks the loaded values that the promised one is made of, of which they know nothing.
void vouch_for(const Object& object, ir::Hint hint) {
  constexpr int kMostSteps = 64;
  ir::Values pending = object.is_tensor() ? ir::Values{object.tensor} : ir::Values{};
  for (int steps = 0; !pending.empty() && steps < kMostSteps; ++steps) {
    const Value* value = pending.back();
    pending.pop_back();
    ir::Op* op = value->def;
    if (op == nullptr || (hint == ir::Hint::Contiguous && value->type.is_scalar())) continue;
    if (op->kind == ir::OpKind::Load || op->kind == ir::OpKind::Reduce) op->attrs.hint = std::max(op->attrs.hint, hint);
    // A constant factor is likely the whole reason.
    const bool is_scaled = op->is(ir::Fn::Mul) && std::ranges::any_of(op->operands, [](const Value* factor) {
                             return ir::constant_bits(factor).has_value();
                           });
    if (ir::is_lazy(*op) && !is_scaled && !op->is(ir::Fn::Div))
      pending.insert(pending.end(), op->operands.begin(), op->operands.end());
  }
}

template <ir::Hint kHint>
Object hint(Call& call) {
  vouch_for(call[0], kHint);
  return call[0];
}

/// Only `x % n == 0` says anything that code could gain by.
Object assume(Call& call) {
  const ir::Op* test = call[0].is_tensor() ? ir::defined_by(call[0].tensor, ir::Fn::Eq) : nullptr;
  const ir::Op* rest = test != nullptr ? ir::defined_by(test->operands[0], ir::Fn::Rem) : nullptr;
  if (rest != nullptr) vouch_for(Object::of(rest->operands[0]), ir::Hint::Aligned);
  return {};
}

}  // namespace

Shape to_shape(Evaluator& evaluator, const Object& extents) {
  Shape shape;
  for (const Object& item : extents.is_sequence() ? extents.items() : Objects{extents}) {
    const Integer extent = integer_of(evaluator, item, "an extent");
    if (extent < 1 || extent > ir::kMaxTileElements) {
      evaluator.fail("an extent must be from 1 to {}, not {}", ir::kMaxTileElements, extent);
    }
    shape.push_back(static_cast<int>(extent));
  }
  emitter_of(evaluator).check_shape(shape);
  return shape;
}

int to_axis(Evaluator& evaluator, const Object& axis, int rank) {
  const Integer given = integer_of(evaluator, axis, "an axis");
  if (given < -rank || given >= rank) evaluator.fail("there is no axis {} in a tensor of {} axes", given, rank);
  return static_cast<int>(given < 0 ? given + rank : given);
}

Value* stretch(Evaluator& evaluator, Value* value, const Shape& shape, std::string_view what) {
  front::Emitter& emit = emitter_of(evaluator);
  if (value->type.size() == 1) value = emit.reshape(value, {});
  if (emit.common_shape(value->type.shape, shape) != shape) {
    evaluator.fail("cannot broadcast {} from {} to {}", what, ir::to_string(value->type.shape), ir::to_string(shape));
  }
  return emit.broadcast(value, shape);
}

Object subscript(Evaluator& evaluator, Value* tile, const Object& index) {
  Shape shape = tile->type.shape;
  int axis = 0;
  for (const Object& part : index.is_sequence() ? index.items() : Objects{index}) {
    if (part.is_none()) {
      // Triton 3.6 takes `scalar[:, None]`, and libraries have it.
      if (tile->type.is_scalar()) axis = count(shape);
      if (axis > count(shape)) evaluator.fail("there are too many indices for {}", spell(tile->type));
      shape.insert(shape.begin() + axis, 1);
    } else if (!part.is_record("slice") ||
               !std::all_of(part.items().begin(), part.items().end(), std::mem_fn(&Object::is_none))) {
      evaluator.fail("a tensor takes only ':' and None as indices, not {}; see tl.gather and tl.split", describe(part));
    }
    ++axis;
  }
  front::Emitter& emit = emitter_of(evaluator);
  return Object::of(tile->type.is_scalar() ? emit.broadcast(tile, shape) : emit.reshape(tile, shape));
}

void add_shapes(Natives& table) {
  table.insert({
      {"tl.program_id", {"axis", program_id}},
      {"tl.num_programs", {"axis", num_programs}},
      {"tl.arange", {"start, end", arange}},
      {"range", {"start, end=, step=, **", range}},
      {"tl.static_range", {"arg1, arg2=, step=", range, 1}},
      {"tl.range",
       {"arg1, arg2=, step=, num_stages=, loop_unroll_factor=, disallow_acc_multi_buffer=, flatten=, "
        "warp_specialize=, disable_licm=",
        range}},
      {"tl.condition", {"arg1, disable_licm=", unchanged}},
      {"tl.full", {"shape, value, dtype", full}},
      {"tl.zeros", {"shape, dtype", zeros}},
      {"tl.zeros_like", {"input", zeros_like}},
      {"tl.reshape", {"input, *extents, shape=, can_reorder=", reshape}},
      {"tl.view", {"input, *extents, shape=", reshape}},
      {"tl.ravel", {"x, can_reorder=", ravel}},
      {"tl.item", {"input", item}},
      {"tl.broadcast_to", {"input, *extents, shape=", broadcast_to}},
      {"tl.broadcast", {"input, other", broadcast}},
      {"tl.expand_dims", {"input, axis", expand_dims}},
      {"tl.unsqueeze", {"x, dim", expand_dims}},
      {"tl.squeeze", {"x, dim", squeeze}},
      {"tl.permute", {"input, *axes, dims=", permute}},
      {"tl.trans", {"input, *axes, dims=", permute}},
      {"tl.flip", {"x, dim=", flip}},
      {"tl.join", {"a, b", join}},
      {"tl.split", {"a", split}},
      {"tl.interleave", {"a, b", interleave}},
      {"tl.cat", {"input, other, can_reorder=, dim=", cat}},
      {"tl.sort", {"x, dim=, descending=", sort}},
      {"tl.bitonic_merge", {"x, dim=, descending=", sort}},
      {"tl.topk", {"x, k, dim=, descending=", topk}},
      {"tl.gather", {"src, index, axis", gather}},
      {"tl.multiple_of", {"input, values", hint<ir::Hint::Aligned>}},
      {"tl.max_contiguous", {"input, values", hint<ir::Hint::Contiguous>}},
      {"tl.max_constancy", {"input, values", unchanged}},
      {"tl.assume", {"cond", assume}},
  });
}

}  // namespace tw::triton
