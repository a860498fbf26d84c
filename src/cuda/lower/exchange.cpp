#include "cuda/lower/exchange.hpp"

#include <algorithm>

#include "cuda/layout/shared_layout.hpp"
#include "cuda/lower/cluster.hpp"
#include "cuda/lower/shared_access.hpp"

namespace tw::cuda {
namespace {

using ir::Fn;

constexpr int kPreferredBytes = 16 * 1024;
constexpr int kLargestBytes = 32 * 1024;
/// A trip through shared memory takes as long as this many.
constexpr int kMostShuffles = 8;

/// A large tile passes through a small buffer in rounds, told apart by these index bits. Bits that are registers on
/// both sides go first, because no thread sits out their rounds.
Index choose_round_bits(const Layout& from, const Layout& to, int element_bytes) {
  Index chosen = 0;
  const auto take = [&](Index candidates, int limit) {
    while ((element_bytes << (from.space.bits() - std::popcount(chosen))) > limit && (candidates & ~chosen) != 0) {
      chosen |= std::bit_floor(candidates & ~chosen);
    }
  };
  take(from.register_bits() & to.register_bits(), kPreferredBytes);
  take(from.register_bits() | to.register_bits(), kLargestBytes);
  return chosen;
}

/// Whether this thread has elements in that round.
Operand takes_part(Emitter& emitter, const Layout& layout, Index round_bits, Index round) {
  BitMap keep = bits_in(layout.space.all());
  for (Index& bit : keep) bit &= round_bits;
  return emitter.apply(Fn::Eq, emitter.spread(layout, keep), round & ~layout.register_bits());
}

/// Whether the holders that differ in the last `bits` of these maps have all that they will have.
bool stays(const BitMap& from, const BitMap& to, int bits) {
  return std::equal(from.end() - bits, from.end(), to.end() - bits,
                    [](Index held, Index wanted) { return held == 0 || held == wanted; });
}

bool stays_in_warps(const Layout& from, const Layout& to) { return stays(from.warp, to.warp, count(to.warp)); }

/// Each thread has all that it needs, and keeps its own part.
Tile select(Emitter& emitter, Tile tile, const Layout& to) {
  const BitMap wanted = to.threads();
  for (int bit = 0; bit < count(wanted); ++bit) {
    Layout narrower = tile.layout();
    Index& entry = bit < kLaneBits ? narrower.lane[bit] : narrower.warp[bit - kLaneBits];
    if (entry == wanted[bit]) continue;
    entry = wanted[bit];
    const Operand is_lower = emitter.thread_lacks(Index{1} << bit);
    tile = Tile(narrower, tile.type(), [&](Index at) { return emitter.select(is_lower, tile[at], tile[at | entry]); });
  }
  return tile;
}

/// A shuffle takes the same register from every lane, so lanes get all the registers that they choose among.
Layout before_selection(const Layout& from, const Layout& to) {
  Layout layout{to.space, to.lane, from.warp, {}};
  for (Index& entry : layout.lane) entry &= ~from.register_bits();
  return layout;
}

/// `own_copies` gives each warp a place of its own, where warps hold copies and need nothing of one another.
Tile exchange_in_block(Emitter& emitter, const Tile& from, const Layout& to, bool own_copies = false) {
  const Layout& source = from.layout();
  const DType type = from.type();
  const Index round_bits = choose_round_bits(source, to, size_of(type));
  const SharedLayout shared = exchange_layout(source, to, size_of(type), round_bits);
  const Index in_block = (Index{1} << ceil_log2(emitter.kernel().threads)) - 1;
  const Index warp_copies = own_copies ? source.copy_bits() & in_block & ~(kLanes - 1) : 0;
  const int buffer = emitter.add_buffer(shared.bytes() << std::popcount(warp_copies));
  BitMap places(ceil_log2(emitter.kernel().threads));
  for (const Index bit : bits_in(warp_copies))
    places[std::countr_zero(bit)] = shared.bytes() * rank_among(bit, warp_copies);
  const Operand base =
      emitter.apply(Fn::Add, emitter.buffer_address(buffer), emitter.spread(emitter.thread_in_block(), places));
  const bool is_warp_private = source.warp == to.warp && (own_copies || std::ranges::count(to.warp, 0) == 0);
  const Index copy_bits = source.copy_bits() & in_block & ~warp_copies;

  Tile result(to, type);
  for (const Index round : subsets(round_bits)) {
    if (!to.space.contains(round)) continue;
    emitter.touch({.writes = true, .buffer = buffer, .is_warp_private = is_warp_private});
    const Operand writes =
        emitter.both(emitter.thread_lacks(copy_bits), takes_part(emitter, source, round_bits, round));
    SharedAccess writer(emitter, source, shared.offset, type, base, SharedAccess::Purpose::Write, writes);
    SharedAccess reader(emitter, to, shared.offset, type, base, SharedAccess::Purpose::Read,
                        takes_part(emitter, to, round_bits, round));
    for (const Index at : subsets(source.register_bits() & ~writer.group_bits() & ~round_bits)) {
      // Padding is written too, unless no instruction reads it.
      if (!source.space.contains(at & to.register_bits() & ~reader.group_bits())) continue;
      writer.write(at | (round & source.register_bits()), [&](Index member) { return from[member]; });
    }

    emitter.touch({.buffer = buffer, .is_warp_private = is_warp_private});
    for (const Index at : subsets(to.register_bits() & ~reader.group_bits() & ~round_bits)) {
      const Index first = at | (round & to.register_bits());
      if (!to.space.contains(first)) continue;
      const Operands values = reader.read(first, [&](Index member) { return result[member]; });
      const std::vector<Index> members = reader.members(first);
      for (int i = 0; i < count(members); ++i) {
        if (to.space.contains(members[i])) result[members[i]] = values[i];
      }
    }
  }
  return result;
}

}  // namespace

Tile shuffle(Emitter& emitter, const Tile& from, const Layout& to) {
  const Layout& source = from.layout();
  const Layout wide = before_selection(source, to);
  BitMap to_lane(source.space.bits());
  for (int bit = 0; bit < kLaneBits; ++bit) {
    if (source.lane[bit] != 0) to_lane[std::countr_zero(source.lane[bit])] = Index{1} << bit;
  }
  const Operand own_part = emitter.spread(wide, to_lane);
  const Tile shuffled(wide, from.type(), [&](Index at) {
    const Operand lane = emitter.apply(Fn::Or, own_part, map_bits(to_lane, at));
    return emitter.shuffle(Opcode::ShuffleIndex, from[at & source.register_bits()], lane);
  });
  return select(emitter, shuffled, to);
}

Tile exchange(Emitter& emitter, const Tile& from, const Layout& to) {
  const Layout& source = from.layout();
  if (!stays(source.warp, to.warp, emitter.rank_bits()))
    return exchange(emitter, gather_from_blocks(emitter, from), to);
  if (stays(source.threads(), to.threads(), count(to.threads()))) return select(emitter, from, to);
  if (!stays_in_warps(source, to)) return exchange_in_block(emitter, from, to);
  const int words = count(before_selection(source, to).registers()) * std::max(1, size_of(from.type()) / 4);
  if (words <= kMostShuffles) return shuffle(emitter, from, to);
  const int copies = 1 << std::ranges::count(source.warp, 0);
  return exchange_in_block(
      emitter, from, to,
      source.warp == to.warp && (copies * size_of(from.type())) << source.space.bits() <= kPreferredBytes / 2);
}

Tile agree(Emitter& emitter, const Tile& tile) {
  const Layout& layout = tile.layout();
  if (layout.copy_bits() == 0) return tile;
  if (std::ranges::count(layout.warp, 0) == 0) return shuffle(emitter, tile, layout);
  if (std::count(layout.warp.end() - emitter.rank_bits(), layout.warp.end(), 0) == 0)
    return exchange_in_block(emitter, tile, layout);
  const Tile gathered = gather_from_blocks(emitter, tile);
  return gathered.layout() == layout ? gathered : exchange_in_block(emitter, gathered, layout);
}

}  // namespace tw::cuda
