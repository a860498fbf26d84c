#include "front/builtins/folds.hpp"

#include <utility>

#include <bit>

#include "front/builtins/arrange.hpp"
#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

Value* flattened(Emitter& emit, Value* tile) { return emit.reshape(tile, {tile->type.size()}); }

/// Compares every key with every bin.
Value* count_directly(Num keys, int bins) {
  Emitter& emit = keys.emit();
  const ir::Shape shape = {bins, keys.value()->type.size()};
  const Num hits = Num(emit, emit.broadcast(keys.value(), shape)) == coordinates(emit, shape, 0);
  return emit.reduce(hits.to(i32).value(), 1, Fn::Add);
}

/// Sorts the keys, and has each bin find its end among them by bisection.
Value* count_by_sorting(Num keys, int bins) {
  Emitter& emit = keys.emit();
  const int size = keys.value()->type.size();
  Value* sorted = sort(emit, keys.value(), 0, false);
  const Num bin(emit, emit.iota(bins));
  Num end = bin.like(0);
  for (auto step = std::bit_floor(static_cast<unsigned>(size)); step > 0; step /= 2) {
    const Num further = end + step;
    const Num last(emit, emit.gather(sorted, (further - 1).value(), 0));
    end = select((further <= size) & (last <= bin), further, end);
  }
  const Num start(emit, emit.gather(end.value(), (bin - 1).value(), 0));
  return (end - select(bin == 0, 0, start)).value();
}

Value* build_arg_extremum(const Call& call) {
  return find_extremum(call.emit, call.number(0), call.axis(1), call.builtin.fn).index;
}

Value* build_xor_sum(const Call& call) { return reduce(call.emit, call.integer(0), call.axis(1), Fn::Xor); }

Value* build_histogram(const Call& call) {
  return histogram(call.emit, call.integer(0), call.constant(1, 1, ir::kMaxTileElements),
                   call.has(2) ? call.emit.truth(call.arguments[2]) : nullptr);
}

}  // namespace

Value* reduce(Emitter& emit, Value* tile, std::optional<int> axis, Fn fn) {
  if (tile->type.is_pointer() || !ir::accepts(fn, tile->type.dtype)) {
    fail_at(emit.loc(), "cannot reduce {} by {}", ir::to_string(tile->type), ir::info(fn).name);
  }
  if (axis) return emit.reduce(tile, *axis, fn);
  while (!tile->type.is_scalar()) tile = emit.reduce(tile, tile->type.rank() - 1, fn);
  return tile;
}

Extremum find_extremum(Emitter& emit, Value* tile, std::optional<int> axis, Fn fn) {
  if (tile->type.is_pointer()) fail_at(emit.loc(), "cannot look for the least or greatest of pointers");
  if (!axis) tile = flattened(emit, tile);
  const DType type = tile->type.dtype;
  const DType wide = is_float(type) ? f32 : i32;
  const int along = axis.value_or(0);
  // Two plain reductions take half the instructions of one that carries pairs.
  const Num elements = Num(emit, tile).to(size_of(type) < 4 ? wide : type);
  Value* best = emit.reduce(elements.value(), along, fn);
  ir::Shape kept = tile->type.shape;
  const int none = std::exchange(kept[along], 1);
  const Num is_best = elements == Num(emit, emit.broadcast(emit.reshape(best, kept), tile->type.shape));
  const Num first(
      emit, emit.reduce(select(is_best, coordinates(emit, tile->type.shape, along), none).value(), along, Fn::Min));
  return {emit.cast(best, type), (is_float(type) ? select(first < first.like(none), first, 0) : first).value()};
}

Value* histogram(Emitter& emit, Value* tile, int bins, Value* mask) {
  if (tile->type.is_pointer() || is_float(tile->type.dtype)) {
    fail_at(emit.loc(), "a histogram counts integers, not {}", ir::to_string(tile->type));
  }
  if (bins < 1) fail_at(emit.loc(), "a histogram needs at least one bin, not {}", bins);
  // A negative number becomes one past every bin.
  Num keys = Num(emit, tile).to(size_of(tile->type.dtype) == 8 ? u64 : u32);
  keys = apply(Fn::Min, keys, keys.like(bins)).to(i32);
  if (mask != nullptr) {
    const Values both = emit.broadcast_together({mask, keys.value()});
    keys = select({emit, both[0]}, Num(emit, both[1]), bins);
  }
  keys = {emit, flattened(emit, keys.value())};

  // A sort costs each key about as much as this many comparisons.
  constexpr int kBinsWorthSorting = 128;
  const bool fits = std::int64_t{bins} * keys.value()->type.size() <= ir::kMaxTileElements;
  return fits && bins < kBinsWorthSorting ? count_directly(keys, bins) : count_by_sorting(keys, bins);
}

void add_folds(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                {"argmax", Raw, 1, 2, build_arg_extremum, Fn::Max},
                                {"argmin", Raw, 1, 2, build_arg_extremum, Fn::Min},
                                {"xor_sum", Raw, 1, 2, build_xor_sum},
                                {"histogram", Raw, 2, 3, build_histogram},
                            });
}

}  // namespace tw::front
