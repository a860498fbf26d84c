// Reductions, scans, and the other functions that take a user's function of scalars.
#include "front/builtins/folds.hpp"

#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

/// The tile is argument 0 and the axis argument 1.
std::optional<int> axis_of(Call& call, const Value* tile) {
  return call.has(1) ? std::optional(to_axis(call.evaluator, call[1], tile->type.rank())) : std::nullopt;
}

Value* keep_dims(Call& call, int flag, Value* result, const Value* tile) {
  if (!call.flag(flag)) return result;
  const std::optional<int> axis = axis_of(call, tile);
  ir::Shape shape = axis ? tile->type.shape : ir::Shape(tile->type.rank(), 1);
  if (axis) shape[*axis] = 1;
  return call.emit().reshape(result, shape);
}

/// Integers under 32 bits are widened, unless the call names a type.
Value* as_summand(Call& call, Value* tile, int dtype) {
  const DType own = tile->type.dtype;
  if (call.has(dtype)) return convert(call.evaluator, Object::of(tile), {call.type(dtype).dtype});
  return is_float(own) || size_of(own) >= 4 ? tile : call.emit().cast(tile, is_signed(own) ? i32 : u32);
}

/// The order of a fold is open, so narrow floats may as well be rounded just once. bool has no arithmetic in the IR.
Value* widened(front::Emitter& emit, Value* tile) {
  const DType type = tile->type.dtype;
  return emit.cast(tile, is_narrow_float(type) ? f32 : (type == boolean ? u32 : type));
}

/// A sum in one bit wraps.
Fn in_type_of(const Value* tile, Fn fn) { return fn == Fn::Add && tile->type.dtype == boolean ? Fn::Xor : fn; }

Value* total(Call& call, Value* tile) {
  front::Emitter& emit = call.emit();
  return emit.cast(front::reduce(emit, widened(emit, tile), axis_of(call, tile), in_type_of(tile, Fn::Add)),
                   tile->type.dtype);
}

Object sum(Call& call) {
  Value* tile = as_summand(call, call.number(0), 3);
  return Object::of(keep_dims(call, 2, total(call, tile), tile));
}

Object combine_bits(Call& call) {
  Value* tile = call.number(0);
  if (is_float(tile->type.dtype)) call.refuse(0, "a tensor of integers");
  Value* result = front::reduce(call.emit(), tile, axis_of(call, tile), static_cast<Fn>(call.detail));
  return Object::of(keep_dims(call, 2, result, tile));
}

Value* without_bf16(Call& call) {
  Value* tile = call.number(0);
  return tile->type.dtype == bf16 ? call.emit().cast(tile, f32) : tile;
}

/// (input, axis, return_indices, return_indices_tie_break_left, keep_dims).
Object extreme(Call& call) {
  front::Emitter& emit = call.emit();
  const auto fn = static_cast<Fn>(call.detail);
  Value* tile = without_bf16(call);
  if (call.flag(2)) {
    const front::Extremum found = front::find_extremum(emit, tile, axis_of(call, tile), fn);
    return tuple_of(call.evaluator,
                    Values{keep_dims(call, 4, found.value, tile), keep_dims(call, 4, found.index, tile)});
  }
  if (size_of(tile->type.dtype) < 4) tile = emit.cast(tile, is_float(tile->type.dtype) ? f32 : i32);
  return Object::of(keep_dims(call, 4, front::reduce(emit, tile, axis_of(call, tile), fn), tile));
}

Object index_of_extreme(Call& call) {
  Value* tile = without_bf16(call);
  const front::Extremum found =
      front::find_extremum(call.emit(), tile, axis_of(call, tile), static_cast<Fn>(call.detail));
  return Object::of(keep_dims(call, 3, found.index, tile));
}

/// (input, axis, reverse, dtype).
Object running(Call& call) {
  front::Emitter& emit = call.emit();
  const auto fn = static_cast<Fn>(call.detail);
  Value* tile = fn == Fn::Add || call.has(3) ? as_summand(call, without_bf16(call), 3) : without_bf16(call);
  const int axis = to_axis(call.evaluator, call.has(1) ? call[1] : Object::of_int(0), tile->type.rank());
  const auto combine = [&](const Values& left, const Values& right) {
    return Values{emit.apply(in_type_of(tile, fn), {left[0], right[0]})};
  };
  return Object::of(emit.cast(emit.scan({widened(emit, tile)}, axis, call.flag(2), combine)[0], tile->type.dtype));
}

Object softmax(Call& call) {
  front::Emitter& emit = call.emit();
  Value* tile = call.number(0);
  if (!is_float(tile->type.dtype)) call.refuse(0, "a tensor of floats");
  tile = widened(emit, tile);
  const int axis = to_axis(call.evaluator, call.has(1) ? call[1] : Object::of_int(0), tile->type.rank());
  ir::Shape line = tile->type.shape;
  line[axis] = 1;
  const auto across = [&](Value* value, Fn fn) { return emit.reshape(emit.reduce(value, axis, fn), line); };
  Value* weights = emit.apply(Fn::Exp, {emit.elementwise(Fn::Sub, {tile, across(tile, Fn::Max)})});
  return Object::of(emit.elementwise(call.flag(3) ? Fn::DivExact : Fn::Div, {weights, across(weights, Fn::Add)}));
}

Values tensors_in(Evaluator& evaluator, const Object& object) {
  Values tensors;
  for (const Object& item : object.is_sequence() ? object.items() : Objects{object}) {
    tensors.push_back(to_tensor(evaluator, item));
  }
  return tensors;
}

/// (input, axis, combine_fn, keep_dims or reverse). `detail` tells a scan.
Object fold_with(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Values tiles = call.emit().broadcast_together(tensors_in(evaluator, call[0]));
  if (tiles.empty()) call.refuse(0, "a tensor or a tuple of tensors");
  const auto combine = [&](const Values& left, const Values& right) {
    Arguments arguments;
    for (const Values* side : {&left, &right}) {
      for (Value* scalar : *side) arguments.positional.push_back(Object::of(scalar));
    }
    return tensors_in(evaluator, evaluator.call(call[2], std::move(arguments)));
  };
  Values results;
  if (call.detail != 0) {
    results =
        front::scan_with(call.emit(), tiles, to_axis(evaluator, call[1], tiles[0]->type.rank()), call.flag(3), combine);
  } else {
    results = front::reduce_with(call.emit(), tiles, axis_of(call, tiles[0]), combine);
    for (Value*& result : results) result = keep_dims(call, 3, result, tiles[0]);
  }
  return call[0].is_sequence() ? tuple_of(evaluator, results) : Object::of(results[0]);
}

/// (scalar_fn, *args, pack). Which elements share a pack is open, so each fills one alone.
Object map_elementwise(Call& call) {
  constexpr int kMaxPack = 64;
  Evaluator& evaluator = call.evaluator;
  const int pack = call.has(1) ? call.bounded(1, 1, kMaxPack) : 1;
  if (call.rest.empty()) evaluator.fail("'{}' needs a tensor to apply its function to", call.name);
  const auto apply = [&](const Values& scalars) {
    Arguments arguments;
    for (Value* scalar : scalars) arguments.positional.insert(arguments.positional.end(), pack, Object::of(scalar));
    const Values all = tensors_in(evaluator, evaluator.call(call[0], std::move(arguments)));
    if (all.empty() || count(all) % pack != 0) call.refuse(0, fmt::format("a function that gives packs of {}", pack));
    Values firsts;
    for (int i = 0; i < count(all); i += pack) firsts.push_back(all[i]);
    return firsts;
  };
  const Values results = front::map_elements(call.emit(), tensors_in(evaluator, evaluator.tuple(call.rest)), apply);
  return results.size() == 1 ? Object::of(results[0]) : tuple_of(evaluator, results);
}

Object histogram(Call& call) {
  Value* mask = call.has(2) ? call.emit().truth(call.tensor(2)) : nullptr;
  return Object::of(front::histogram(call.emit(), call.number(0), call.bounded(1, 1, ir::kMaxTileElements), mask));
}

constexpr int id(Fn fn) { return static_cast<int>(fn); }

}  // namespace

void add_folds(Natives& table) {
  constexpr std::string_view kExtreme = "input, axis=, return_indices=, return_indices_tie_break_left=, keep_dims=";
  constexpr std::string_view kIndex = "input, axis, tie_break_left=, keep_dims=";
  table.insert({
      {"tl.sum", {"input, axis=, keep_dims=, dtype=", sum}},
      {"tl.xor_sum", {"input, axis=, keep_dims=", combine_bits, id(Fn::Xor)}},
      {"tl.reduce_or", {"input, axis, keep_dims=", combine_bits, id(Fn::Or)}},
      {"tl.max", {kExtreme, extreme, id(Fn::Max)}},
      {"tl.min", {kExtreme, extreme, id(Fn::Min)}},
      {"tl.argmax", {kIndex, index_of_extreme, id(Fn::Max)}},
      {"tl.argmin", {kIndex, index_of_extreme, id(Fn::Min)}},
      {"tl.cumsum", {"input, axis=, reverse=, dtype=", running, id(Fn::Add)}},
      {"tl.cumprod", {"input, axis=, reverse=, dtype=", running, id(Fn::Mul)}},
      {"tl.softmax", {"x, dim=, keep_dims=, ieee_rounding=", softmax}},
      {"tl.reduce", {"input, axis, combine_fn, keep_dims=", fold_with, 0}},
      {"tl.associative_scan", {"input, axis, combine_fn, reverse=", fold_with, 1}},
      {"tl.map_elementwise", {"scalar_fn, *args, pack=", map_elementwise}},
      {"tl.histogram", {"input, num_bins, mask=", histogram}},
  });
}

}  // namespace tw::triton
