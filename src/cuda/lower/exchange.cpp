#include <algorithm>

#include "cuda/layout/shared_layout.hpp"
#include "cuda/lower/cluster.hpp"
#include "cuda/lower/shared_access.hpp"

namespace tw::cuda {
namespace {

using ir::Fn;

constexpr int kPreferredBytes = 16 * 1024;
constexpr int kLargestBytes = 32 * 1024;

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

/// Whether each block holds all that it will hold in `to`.
bool stays_in_blocks(const Layout& from, const Layout& to, int rank_bits) {
  return std::equal(from.warp.end() - rank_bits, from.warp.end(), to.warp.end() - rank_bits,
                    [](Index held, Index wanted) { return held == 0 || held == wanted; });
}

Tile exchange_in_block(Emitter& emitter, const Tile& from, const Layout& to) {
  const Layout& source = from.layout();
  const DType type = from.type();
  const Index round_bits = choose_round_bits(source, to, size_of(type));
  const SharedLayout shared = exchange_layout(source, to, size_of(type), round_bits);
  const int buffer = emitter.add_buffer(shared.bytes());
  const Operand base = emitter.buffer_address(buffer);
  const bool is_warp_private = source.warp == to.warp && std::count(to.warp.begin(), to.warp.end(), 0) == 0;

  const Index copy_bits = source.copy_bits() % emitter.kernel().threads;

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

Tile exchange(Emitter& emitter, const Tile& from, const Layout& to) {
  const int rank_bits = emitter.rank_bits();
  // A tile is asked for in its own layout to make its copies agree, in other blocks too.
  const bool has_doubtful_copies = from.layout() == to && std::count(to.warp.end() - rank_bits, to.warp.end(), 0) > 0;
  if (!has_doubtful_copies && stays_in_blocks(from.layout(), to, rank_bits))
    return exchange_in_block(emitter, from, to);
  const Tile gathered = gather_from_blocks(emitter, from);
  return gathered.layout() == to ? gathered : exchange_in_block(emitter, gathered, to);
}

}  // namespace tw::cuda
