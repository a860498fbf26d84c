// Reductions and scans go through the bits of their axis: register bits within the thread, lane bits by shuffles,
// warp bits through shared memory, and then those of the blocks of a cluster. A combiner has no known identity, so
// padding is left out instead of being filled. It lies at the high coordinates, so of two parts only the upper one can
// be missing.
#include <algorithm>

#include "cuda/lower/lowering.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The operands of a fold, all in one layout.
class Tiles {
 public:
  Tiles(RoleLowering& lowering, const Op& op) {
    for (const Value* operand : op.operands)
      tiles_.push_back(lowering.tile(operand, lowering.role.operand_layouts.at(&op)));
  }

  /// Tiles of the same types in another layout, with the elements that `source` gives.
  Tiles like(const Layout& other, const std::function<Operands(Index)>& source) const {
    Tiles result;
    for (const Tile& tile : tiles_) result.tiles_.emplace_back(other, tile.type());
    for (const Index at : other.registers()) result.set(at, source(at));
    return result;
  }

  const Layout& layout() const { return tiles_[0].layout(); }

  Operands operator[](Index at) const {
    Operands values;
    for (const Tile& tile : tiles_) values.push_back(tile[at]);
    return values;
  }

  void set(Index at, const Operands& values) {
    for (int i = 0; i < count(tiles_); ++i) tiles_[i][at] = values[i];
  }

  /// Gives every warp the elements that differ from its own in `bits`.
  void gather_from_warps(Emitter& emitter, Index bits) {
    Layout gathered = layout();
    for (Index& entry : gathered.warp) entry &= ~bits;
    move_to(emitter, gathered);
  }

  void move_to(Emitter& emitter, const Layout& other) {
    if (other == layout()) return;
    const auto is_word = [](const Tile& tile) { return tile.type() != boolean && size_of(tile.type()) == 4; };
    if (count(tiles_) > 1 && std::ranges::all_of(tiles_, is_word)) return move_stacked(emitter, other);
    for (Tile& tile : tiles_) tile = exchange(emitter, tile, other);
  }

  void define(RoleLowering& lowering, const Op& op) const {
    for (int i = 0; i < count(tiles_); ++i) lowering.define(op.results[i], tiles_[i]);
  }

 private:
  Tiles() = default;

  /// As one tile with a further axis in front, which costs one barrier in place of one for each.
  void move_stacked(Emitter& emitter, const Layout& other) {
    const auto stacked = [&](Layout one) {
      Shape shape = one.shape();
      shape.insert(shape.begin(), count(tiles_));
      one.space = IndexSpace(shape);
      return one;
    };
    const Layout from = stacked(layout());
    const Tile all(from, u32, [&](Index at) {
      return emitter.bitcast(tiles_[from.space.coordinate(at, 0)][at & other.space.all()], u32);
    });
    const Tile moved = exchange(emitter, all, stacked(other));
    for (int i = 0; i < count(tiles_); ++i) {
      const DType type = tiles_[i].type();
      tiles_[i] = Tile(other, type, [&](Index at) { return emitter.bitcast(moved[at | from.space.at(0, i)], type); });
    }
  }

  std::vector<Tile> tiles_;
};

/// Both lanes of a shuffle must end with the same bits, which only the plain operations give.
bool is_same_in_either_order(const Block& combiner) {
  constexpr std::array kSymmetric = {Fn::Add, Fn::Mul, Fn::Min, Fn::Max, Fn::And, Fn::Or, Fn::Xor};
  const int tiles = count(combiner.yields);
  for (int i = 0; i < tiles; ++i) {
    const Op* op = combiner.yields[i]->def;
    if (op == nullptr || op->operands != Values{combiner.args[i], combiner.args[tiles + i]}) return false;
    if (std::ranges::none_of(kSymmetric, [&](Fn fn) { return op->is(fn); })) return false;
  }
  return true;
}

/// The value whose addition changes nothing, if the combiner only adds.
std::optional<Operand> zero_of_sum(const Block& combiner) {
  if (count(combiner.yields) != 1 || !is_same_in_either_order(combiner) || !combiner.yields[0]->def->is(Fn::Add))
    return std::nullopt;
  const DType type = combiner.yields[0]->type.storage();
  return Operand::immediate(type, is_float(type) ? Bits{1} << (bits_of(type) - 1) : 0);
}

class Fold {
 public:
  Fold(RoleLowering& lowering, const Op& op)
      : lowering_(lowering), emitter_(lowering.emitter), op_(op), axis_(op.attrs.axis) {}

  void reduce() {
    Tiles tiles(lowering_, op_);
    const Layout result = lowering_.layout_of(op_.result());
    fold_registers(tiles);
    if (is_dense(tiles.layout()) && is_worth_scattering(tiles.layout(), result)) scatter_lanes(tiles);
    fold_lanes(tiles);
    fold_warps(tiles, count(tiles.layout().warp) - emitter_.rank_bits(), result);
    fold_warps(tiles, count(tiles.layout().warp), result);
    tiles = narrowed(tiles, 0, 1);
    tiles = tiles.like(tiles.layout().image(bits_in(result.space.all()), result.shape()),
                       [&](Index at) { return tiles[at]; });
    tiles.move_to(emitter_, result);
    tiles.define(lowering_, op_);
  }

  /// Blocks of neighbours double at each step. The later half of a block takes in the total of the earlier half.
  void scan() {
    Tiles prefixes(lowering_, op_);
    Tiles totals = prefixes;
    const Layout layout = prefixes.layout();
    const bool reverse = op_.attrs.reverse;
    // In a sum, a thread's run of neighbours collects those totals once, in a carry.
    const std::optional<Operand> zero = zero_of_sum(*op_.regions[0]);
    const Index run = zero ? layout.space.at(axis_, layout.run_length(axis_) - 1) : 0;
    std::map<Index, Operands> carries;
    BitMap to_block = bits_in(layout.space.all());
    for (const Index bit : bits_in(layout.space.mask(axis_))) {
      const IndexSpace halves = totals.layout().space;
      const Index half_bit = halves.at(axis_, 1);
      totals.gather_from_warps(emitter_, half_bit);
      const int extent = halves.shape()[axis_];
      const auto [blocks, map] = narrow(totals.layout(), halves.mask(axis_) & ~half_bit, ceil_div(extent, 2));
      to_block = compose(map, to_block);

      std::map<Index, std::pair<Operands, Operands>> pairs;
      // The order of a sum's halves does not matter, and the only lane that takes one in takes the other lane's.
      const bool is_unordered = zero && extent % 2 == 0 && (half_bit & span(totals.layout().lane)) != 0;
      for (const Index at : totals.layout().registers()) {
        if ((at & half_bit) != 0) continue;
        auto& pair = pairs[map_bits(map, at)];
        pair = is_unordered ? std::pair(from_other_lane(totals.layout(), totals[at], half_bit), totals[at])
                            : both_halves(totals, at, half_bit);
        if (is_unordered && reverse) std::swap(pair.first, pair.second);
      }
      const auto has_upper = [&, &blocks = blocks](Index block) {
        return emitter_.is_below(blocks, axis_, block, imm32(extent / 2));
      };
      for (const Index at : layout.registers()) {
        const Index block = map_bits(to_block, at);
        const Operand is_upper = has_bit(layout, at, bit);
        const Operand takes = reverse ? emitter_.both(emitter_.negation(is_upper), has_upper(block)) : is_upper;
        const Operands& earlier = reverse ? pairs[block].second : pairs[block].first;
        if (run == 0 || bit <= run) {
          prefixes.set(at, combine_if(takes, earlier, prefixes[at], prefixes[at]));
        } else if ((at & run) == 0 && takes != kFalse) {
          const auto [carry, is_first] = carries.try_emplace(at, select(takes, earlier, {*zero}));
          if (!is_first) carry->second = combine_if(takes, earlier, carry->second, carry->second);
        }
      }
      totals = totals.like(blocks, [&](Index block) {
        const auto& [lower, upper] = pairs[block];
        return reverse ? combine_if(has_upper(block), upper, lower, lower)
                       : combine_if(has_upper(block), lower, upper, lower);
      });
    }
    for (const Index at : layout.registers()) {
      const auto carry = carries.find(at & ~run);
      if (carry != carries.end()) prefixes.set(at, combine_if(kTrue, carry->second, prefixes[at], prefixes[at]));
    }
    prefixes.define(lowering_, op_);
  }

 private:
  Operands select(Operand condition, Operands a, const Operands& b) {
    for (int i = 0; i < count(a); ++i) a[i] = emitter_.select(condition, a[i], b[i]);
    return a;
  }

  Operands combine_if(Operand condition, Operands left, const Operands& right, const Operands& otherwise) {
    if (condition == kFalse) return otherwise;
    left.insert(left.end(), right.begin(), right.end());
    return select(condition, lowering_.call(*op_.regions[0], left), otherwise);
  }

  Operand has_bit(const Layout& layout, Index at, Index bit) {
    if ((bit & layout.register_bits()) != 0) return (at & bit) != 0 ? kTrue : kFalse;
    const BitMap threads = layout.threads();
    return emitter_.negation(
        emitter_.thread_lacks(1U << (std::find(threads.begin(), threads.end(), bit) - threads.begin())));
  }

  Operands from_other_lane(const Layout& layout, Operands values, Index bit) {
    const Operand lanes = imm_u32(1 << (std::find(layout.lane.begin(), layout.lane.end(), bit) - layout.lane.begin()));
    for (Operand& value : values) value = emitter_.shuffle(Opcode::ShuffleXor, value, lanes);
    return values;
  }

  /// The element without `bit`, which is a register's or a lane's, and the one with it.
  std::pair<Operands, Operands> both_halves(const Tiles& tiles, Index at, Index bit) {
    if ((bit & tiles.layout().register_bits()) != 0) return {tiles[at], tiles[at | bit]};
    const Operands other = from_other_lane(tiles.layout(), tiles[at], bit);
    const Operand is_upper = has_bit(tiles.layout(), at, bit);
    return {select(is_upper, other, tiles[at]), select(is_upper, tiles[at], other)};
  }

  /// A layout whose axis keeps only the bits of `kept` and has that extent, and the map to its indices.
  std::pair<Layout, BitMap> narrow(const Layout& layout, Index kept, int extent) const {
    Shape shape = layout.shape();
    shape[axis_] = extent;
    const Index staying = (layout.space.all() & ~layout.space.mask(axis_)) | kept;
    BitMap map = bits_in(layout.space.all());
    for (Index& bit : map) bit = rank_among(bit, staying);
    return {layout.image(map, shape), map};
  }

  Tiles narrowed(const Tiles& tiles, Index kept, int extent) const {
    const IndexSpace& space = tiles.layout().space;
    const BitMap widen = bits_in((space.all() & ~space.mask(axis_)) | kept);
    return tiles.like(narrow(tiles.layout(), kept, extent).first, [&](Index at) { return tiles[map_bits(widen, at)]; });
  }

  /// Pairwise, into the register whose coordinate on the axis is least. Neighbours come last, since they may share a
  /// word, and two of them are then added at a time.
  void fold_registers(Tiles& tiles) {
    const Layout layout = tiles.layout();
    Index folded = 0;
    BitMap order = bits_in(layout.register_bits() & layout.space.mask(axis_));
    if (size_of(op_.result()->type.storage()) == 2) std::ranges::reverse(order);
    for (const Index bit : order) {
      folded |= bit;
      for (const Index at : layout.registers()) {
        if ((at & folded) != 0) continue;
        const Operand has_upper = emitter_.is_below(layout, axis_, at | bit, imm32(layout.shape()[axis_]));
        tiles.set(at, combine_if(has_upper, tiles[at], tiles[at | bit], tiles[at]));
      }
    }
  }

  /// Whether every thread has some of the axis.
  bool is_dense(const Layout& layout) const {
    return layout.space.coordinate(~layout.register_bits(), axis_) < layout.shape()[axis_];
  }

  /// Where every lane needs every total, they must be gathered again, which pays only after three steps or more.
  bool is_worth_scattering(const Layout& layout, const Layout& result) const {
    const Index along = layout.space.mask(axis_);
    const int totals = std::popcount(layout.register_bits() & ~along);
    const bool goes_on = (span(layout.warp) & along) != 0;
    return std::popcount(result.register_bits()) < totals || goes_on ||
           (totals >= 2 && std::popcount(span(layout.lane) & along) >= 3);
  }

  /// Two lanes that hold parts of the same two totals finish one each. That halves the shuffles of every later step.
  void scatter_lanes(Tiles& tiles) {
    const Index along = tiles.layout().space.mask(axis_);
    for (int lane = kLaneBits - 1; lane >= 0; --lane) {
      const Layout layout = tiles.layout();
      const Index bit = layout.lane[lane];
      const Index dealt = std::bit_floor(layout.register_bits() & ~along);
      if ((bit & along) == 0 || dealt == 0) continue;
      const Operand is_upper = has_bit(layout, 0, bit);
      Layout halved = layout;
      halved.lane[lane] = dealt;
      tiles = tiles.like(halved, [&](Index at) {
        if ((at & along) != 0) return tiles[0];
        const Operands sent = from_other_lane(layout, select(is_upper, tiles[at], tiles[at | dealt]), bit);
        return combine_if(kTrue, select(is_upper, tiles[at | dealt], tiles[at]), sent, sent);
      });
    }
  }

  void fold_whole_warp(Tiles& tiles, Fn fn) {
    for (const Index at : tiles.layout().registers()) {
      if ((at & tiles.layout().space.mask(axis_)) != 0) continue;
      const Operands total = {emitter_.fresh(tiles[at][0].type)};
      emitter_.emit({.opcode = Opcode::ReduceLanes, .out = total, .in = tiles[at], .fn = fn});
      tiles.set(at, total);
    }
  }

  void fold_lanes(Tiles& tiles) {
    const Layout layout = tiles.layout();
    const Index along = layout.space.mask(axis_);
    const int extent = layout.shape()[axis_];
    const bool is_dense = this->is_dense(layout);
    const Block& combiner = *op_.regions[0];
    const bool is_symmetric = is_same_in_either_order(combiner);
    const Op* only = is_symmetric && count(op_.operands) == 1 ? combiner.yields[0]->def : nullptr;
    const DType type = op_.result()->type.storage();
    const bool has_instruction = only != nullptr && (type == i32 || type == u32) &&
                                 (only->is(Fn::Add) || only->is(Fn::Min) || only->is(Fn::Max));
    if (has_instruction && is_dense && std::popcount(span(layout.lane) & along) == kLaneBits)
      return fold_whole_warp(tiles, only->attrs.fn);
    int folded = 0;
    for (const Index bit : layout.lane) {
      if ((bit & along) == 0) continue;
      const int distance = layout.space.coordinate(bit, axis_);
      const Operand least = emitter_.apply(Fn::And, emitter_.coordinate(layout, axis_, 0), ~folded);
      const Operand has_upper =
          is_dense ? kTrue : emitter_.apply(Fn::Lt, emitter_.apply(Fn::Or, least, distance), extent);
      folded |= distance;
      for (const Index at : layout.registers()) {
        if ((at & along) != 0) continue;
        const auto [lower, upper] = is_symmetric && is_dense
                                        ? std::pair(tiles[at], from_other_lane(layout, tiles[at], bit))
                                        : both_halves(tiles, at, bit);
        tiles.set(at, combine_if(has_upper, lower, upper, lower));
      }
    }
  }

  /// Across the warps whose numbers differ in the lowest `bits` bits.
  void fold_warps(Tiles& tiles, int bits, const Layout& result) {
    const auto along_axis = [&](int lowest) {
      const Layout& layout = tiles.layout();
      return span({layout.warp.begin(), layout.warp.begin() + lowest}) & layout.space.mask(axis_);
    };
    if (along_axis(bits) == 0) return;
    const Index unfolded = along_axis(count(tiles.layout().warp));
    const std::vector<Index> parts = subsets(unfolded);
    const auto real =
        std::count_if(parts.begin(), parts.end(), [&](Index at) { return tiles.layout().space.contains(at); });
    tiles = narrowed(tiles, unfolded, static_cast<int>(real));
    if (emitter_.rank_bits() > 0) {
      tiles.gather_from_warps(emitter_, along_axis(bits));
      return fold_registers(tiles);
    }
    tiles.move_to(emitter_, layout_for_parts(tiles.layout(), result));
    fold_registers(tiles);
    fold_lanes(tiles);
  }

  /// Each thread reads the parts of the totals that it will hold. Where those are many, lanes share the work.
  Layout layout_for_parts(const Layout& parts, const Layout& result) const {
    constexpr int kMostInstructions = 16;
    const IndexSpace& space = parts.space;
    const Index along = space.mask(axis_);
    Layout layout = result.image(bits_in(space.all() & ~along), space.shape());
    const int instructions = count(op_.regions[0]->ops) << std::popcount(layout.register_bits());
    if (instructions <= kMostInstructions) return layout;
    // A step among lanes costs a shuffle for each total, as much as four parts that are read at once.
    if (std::popcount(layout.register_bits() & ~along) > 1) return compact_totals(layout);
    for (Index& entry : layout.lane) {
      const Index left = layout.register_bits() & along;
      if (entry == 0 && std::popcount(left) > 2) entry = std::bit_floor(left);
    }
    return layout;
  }

  Layout compact_totals(Layout layout) const {
    for (Index& entry : layout.lane) {
      if (entry == 0) entry = std::bit_floor(layout.register_bits() & ~layout.space.mask(axis_));
    }
    return layout;
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Op& op_;
  int axis_;
};

}  // namespace

void lower_reduce(RoleLowering& lowering, const Op& op) { Fold(lowering, op).reduce(); }
void lower_scan(RoleLowering& lowering, const Op& op) { Fold(lowering, op).scan(); }

}  // namespace tw::cuda
