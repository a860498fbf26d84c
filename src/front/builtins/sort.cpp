// A bitonic network over integer keys. Each step is a reduction over one bit of the index, which a GPU does within a
// thread, by one shuffle, or through shared memory, as the tile's layout has it.
#include <bit>
#include <limits>
#include <numeric>

#include "front/builtins/arrange.hpp"
#include "front/builtins/num.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using ir::Shape;

int power_of_two_from(int least) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(least))); }
DType signed_word_of(DType type) { return std::array{i8, i16, i32, i64}[ceil_log2(size_of(type))]; }
Bits greatest_of(DType word) { return ~Bits{0} >> (64 - bits_of(word) + (is_signed(word) ? 1 : 0)); }

/// Takes a float's sign and magnitude to a two's complement of the same order, and back.
Num mirror_negatives(Num bits, DType real) {
  return select(bits < 0, bits ^ bits.with_bits(greatest_of(signed_word_of(real))), bits);
}

/// Integers of at least 32 bits that are in the order of the elements.
Num to_keys(Num x) {
  const DType type = x.dtype();
  if (!is_float(type)) return size_of(type) < 4 ? x.to(i32) : x;
  const DType word = signed_word_of(type);
  const Num bits = x.bitcast(word).to(type == f64 ? i64 : i32);
  return select(x != x, bits & bits.with_bits(greatest_of(word)), mirror_negatives(bits, type));
}

Num from_keys(Num keys, DType type) {
  return is_float(type) ? mirror_negatives(keys, type).to(signed_word_of(type)).bitcast(type) : keys.to(type);
}

const Shape& shape_of(Num x) { return x.value()->type.shape; }

/// The rows of [rows, length] keys, cut short, or filled up with keys that sort last.
Num resized(Num keys, int length) {
  const int had = shape_of(keys)[1];
  if (had == length) return keys;
  const Num position = coordinates(keys.emit(), {shape_of(keys)[0], length}, 1);
  const Num taken(keys.emit(), keys.emit().gather(keys.value(), position.value(), 1));
  return length < had ? taken : select(position < had, taken, taken.with_bits(greatest_of(keys.dtype())));
}

/// [blocks, 2, distance], so that elements that far apart meet along axis 1.
ir::Value* paired(Num keys, int distance) {
  return keys.emit().reshape(keys.value(), {keys.value()->type.size() / (2 * distance), 2, distance});
}

/// Sorts each bitonic run of `run` keys: the first of a row upwards, the next downwards, and so on.
Num merge(Num keys, int run) {
  Emitter& emit = keys.emit();
  const Shape shape = shape_of(keys);
  const Num position = coordinates(emit, shape, 1);
  for (int distance = run / 2; distance > 0; distance /= 2) {
    ir::Value* pairs = paired(keys, distance);
    ir::Value* both = emit.reshape(emit.reduce(pairs, 1, Fn::Xor), {pairs->type.shape[0], 1, distance});
    const Num partner = keys ^ Num(emit, emit.reshape(emit.broadcast(both, pairs->type.shape), shape));
    const Num takes_greater = ((position & run) != 0) ^ ((position & distance) != 0);
    keys = select(takes_greater, apply(Fn::Max, keys, partner), apply(Fn::Min, keys, partner));
  }
  return keys;
}

/// The least `keep` of each row, in order. Both it and the rows' length are powers of two.
Num least_in_order(Num keys, int keep) {
  Emitter& emit = keys.emit();
  for (int run = 2; run <= keep; run *= 2) keys = merge(keys, run);
  // The minima of a rising and a falling run are the lesser half of the two, and bitonic.
  while (shape_of(keys)[1] > keep) {
    const Shape halved = {shape_of(keys)[0], shape_of(keys)[1] / 2};
    keys = merge({emit, emit.reshape(emit.reduce(paired(keys, keep), 1, Fn::Min), halved)}, keep);
  }
  return keys;
}

Num least_of_any_length(Num keys, int keep) {
  const int length = power_of_two_from(shape_of(keys)[1]);
  return resized(least_in_order(resized(keys, length), power_of_two_from(keep)), keep);
}

/// For each key, how many of its row's least `keep` are less. The least `keep` ranks belong to the least keys.
Num ranks_among_least(Num keys, int keep) {
  Emitter& emit = keys.emit();
  const Num least = resized(least_of_any_length(keys, keep), power_of_two_from(keep + 1));
  Num ranks = coordinates(emit, shape_of(keys), 1).like(0);
  for (int step = shape_of(least)[1] / 2; step > 0; step /= 2) {
    const Num tried(emit, emit.gather(least.value(), (ranks + (step - 1)).value(), 1));
    ranks = select(tried < keys, ranks + step, ranks);
  }
  return ranks;
}

/// Each coordinate is sorted along in the lower half of a word, so a key must first fit in the upper half.
Num coordinates_of_least(Num keys, int keep) {
  if (size_of(keys.dtype()) == 8) keys = ranks_among_least(keys, keep);
  const DType word = is_signed(keys.dtype()) ? i64 : u64;
  const Num pairs = keys.to(word) << 32 | coordinates(keys.emit(), shape_of(keys), 1).to(word);
  return least_of_any_length(pairs, keep).to(i32);
}

/// `pick` takes keys of [rows, length], of which the least come first, and gives [rows, kept].
ir::Value* pick_along(Emitter& emit, ir::Value* tile, int axis, bool descending, std::optional<int> keep,
                      const std::function<Num(Num keys, int kept)>& pick) {
  if (tile->type.is_pointer()) fail_at(emit.loc(), "cannot sort pointers");
  const int length = tile->type.shape[axis];
  const int kept = keep.value_or(length);
  if (kept < 1 || kept > length) fail_at(emit.loc(), "cannot keep {} of {} sorted elements", kept, length);
  std::vector<int> swap_with_last(tile->type.shape.size());
  std::iota(swap_with_last.begin(), swap_with_last.end(), 0);
  std::swap(swap_with_last[axis], swap_with_last.back());
  ir::Value* rows = emit.permute(tile, swap_with_last);

  const Num keys = to_keys({emit, emit.reshape(rows, {rows->type.size() / length, length})});
  Shape shape = rows->type.shape;
  shape.back() = kept;
  return emit.permute(emit.reshape(pick(descending ? !keys : keys, kept).value(), shape), swap_with_last);
}

}  // namespace

ir::Value* sort(Emitter& emit, ir::Value* tile, int axis, bool descending, std::optional<int> keep) {
  return pick_along(emit, tile, axis, descending, keep, [&](Num keys, int kept) {
    const Num least = least_of_any_length(keys, kept);
    return from_keys(descending ? !least : least, tile->type.dtype);
  });
}

ir::Value* argsort(Emitter& emit, ir::Value* tile, int axis, bool descending, std::optional<int> keep) {
  return pick_along(emit, tile, axis, descending, keep, coordinates_of_least);
}

}  // namespace tw::front
