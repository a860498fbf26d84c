#include "front/builtins/arrange.hpp"

#include <algorithm>
#include <numeric>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Shape;
using ir::Value;

void require_one_element_type(const Emitter& emit, const Value* a, const Value* b) {
  if (a->type.with_shape({}) != b->type.with_shape({})) {
    fail_at(emit.loc(), "cannot put {} and {} in one tile: the element types differ", ir::to_string(a->type),
            ir::to_string(b->type));
  }
}

Value* build_permute(const Call& call) {
  std::vector<int> order;
  for (int i = 1; call.has(i); ++i) order.push_back(call.constant(i, 0, ir::kMaxRank - 1));
  return permute(call.emit, call.arguments[0], order);
}

Value* build_flip(const Call& call) { return flip(call.emit, call.arguments[0], call.axis(1)); }
Value* build_split(const Call& call) { return split(call.emit, call.arguments[0])[call.constant(1, 0, 1)]; }

template <Value* (*kOperation)(Emitter&, Value*, Value*)>
Value* build_pairing(const Call& call) {
  const auto [a, b] = call.of_one_type(0, 1);
  return kOperation(call.emit, a, b);
}

Value* build_cat(const Call& call) {
  const auto [a, b] = call.of_one_type(0, 1);
  return concatenate(call.emit, a, b, call.axis(2));
}

template <bool kDescending>
Value* build_sort(const Call& call) {
  return sort(call.emit, call.number(0), call.axis(1), kDescending);
}

template <auto kSort>
Value* build_topk(const Call& call) {
  const int axis = call.axis(2);
  return kSort(call.emit, call.number(0), axis, true, call.constant(1, 1, call.arguments[0]->type.shape[axis]));
}

}  // namespace

Value* permute(Emitter& emit, Value* tile, const std::vector<int>& order) {
  std::vector<int> axes(tile->type.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::is_permutation(axes.begin(), axes.end(), order.begin(), order.end())) {
    fail_at(emit.loc(), "the order {} does not name each axis of a tile of shape {} once", ir::to_string(order),
            ir::to_string(tile->type.shape));
  }
  return emit.permute(tile, order);
}

Value* flip(Emitter& emit, Value* tile, int axis) {
  const Shape& shape = tile->type.shape;
  if (shape[axis] == 1) return tile;
  return emit.gather(tile, (shape[axis] - 1 - coordinates(emit, shape, axis)).value(), axis);
}

Value* stack(Emitter& emit, ir::Values parts) {
  parts = emit.broadcast_together(std::move(parts));
  Shape column = parts[0]->type.shape;
  column.push_back(1);
  Shape shape = column;
  shape.back() = count(parts);
  const Num position = coordinates(emit, shape, count(shape) - 1);
  Value* stacked = nullptr;
  for (int i = 0; i < count(parts); ++i) {
    require_one_element_type(emit, parts[0], parts[i]);
    Value* part = emit.broadcast(parts[i]->type.is_scalar() ? parts[i] : emit.reshape(parts[i], column), shape);
    stacked = i == 0 ? part : emit.select((position == i).value(), part, stacked);
  }
  return stacked;
}

Value* join(Emitter& emit, Value* a, Value* b) { return stack(emit, {a, b}); }

/// A reduction of one half's bits with zeros. Where a thread holds both halves, nothing is left of it but a renaming.
std::array<Value*, 2> split(Emitter& emit, Value* pairs) {
  const ir::Type& type = pairs->type;
  if (type.is_scalar() || type.shape.back() != 2) {
    fail_at(emit.loc(), "cannot split a value of shape {}: its last extent must be 2", ir::to_string(type.shape));
  }
  const int last = type.rank() - 1;
  const DType word = type.storage() == boolean ? boolean : unsigned_of_size(size_of(type.storage()));
  const Num bits(emit, emit.bitcast(pairs, word));
  const auto half = [&](int which) {
    Value* alone = select(coordinates(emit, type.shape, last) == which, bits, 0).value();
    return emit.bitcast(emit.reduce(alone, last, ir::Fn::Or), type.dtype, type.indirection);
  };
  return {half(0), half(1)};
}

Value* interleave(Emitter& emit, Value* a, Value* b) {
  Value* pairs = join(emit, a, b);
  Shape shape = pairs->type.shape;
  if (count(shape) == 1) return pairs;
  shape.pop_back();
  shape.back() *= 2;
  return emit.reshape(pairs, shape);
}

Value* concatenate(Emitter& emit, Value* a, Value* b, int axis) {
  require_one_element_type(emit, a, b);
  const int first = a->type.shape[axis];
  Shape shape = a->type.shape;
  if (b->type.rank() == count(shape)) shape[axis] = b->type.shape[axis];
  if (shape != b->type.shape) {
    fail_at(emit.loc(), "cannot concatenate shapes {} and {} along axis {}: they differ on another",
            ir::to_string(a->type.shape), ir::to_string(b->type.shape), axis);
  }
  shape[axis] += first;
  if (a->type == b->type) {
    const int rows = static_cast<int>(ir::element_count({shape.begin(), shape.begin() + axis}));
    const Shape flat = {rows, a->type.size() / rows};
    return emit.reshape(emit.permute(join(emit, emit.reshape(a, flat), emit.reshape(b, flat)), {0, 2, 1}), shape);
  }
  const Num position = coordinates(emit, shape, axis);
  Value* front = emit.gather(a, position.value(), axis);
  Value* back = emit.gather(b, (position - first).value(), axis);
  return emit.select((position < first).value(), front, back);
}

void add_arrangements(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                {"permute", Raw, 1, 1 + ir::kMaxRank, build_permute},
                                {"flip", Raw, 1, 2, build_flip},
                                {"join", Raw, 2, 2, build_pairing<join>},
                                {"interleave", Raw, 2, 2, build_pairing<interleave>},
                                {"split", Raw, 2, 2, build_split},
                                {"cat", Raw, 2, 3, build_cat},
                                {"sort", Raw, 1, 2, build_sort<false>},
                                {"sort_descending", Raw, 1, 2, build_sort<true>},
                                {"topk", Raw, 2, 3, build_topk<sort>},
                                {"argtopk", Raw, 2, 3, build_topk<argsort>},
                            });
}

}  // namespace tw::front
