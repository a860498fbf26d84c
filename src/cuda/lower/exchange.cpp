#include <algorithm>

#include "cuda/layout/shared_layout.hpp"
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

}  // namespace

Tile exchange(Emitter& emitter, const Tile& from, const Layout& to) {
  const Layout& source = from.layout();
  const DType type = from.type();
  const Index round_bits = choose_round_bits(source, to, size_of(type));
  const SharedLayout shared = exchange_layout(source, to, size_of(type), round_bits);
  const int buffer = emitter.add_buffer(shared.bytes());
  const Operand base = emitter.buffer_address(buffer);
  const bool is_warp_private = source.warp == to.warp && std::count(to.warp.begin(), to.warp.end(), 0) == 0;

  Tile result(to, type);
  for (const Index round : subsets(round_bits)) {
    if (!to.space.contains(round)) continue;
    emitter.touch({.writes = true, .buffer = buffer, .is_warp_private = is_warp_private});
    const Operand writes =
        emitter.both(emitter.thread_lacks(source.copy_bits()), takes_part(emitter, source, round_bits, round));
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

}  // namespace tw::cuda
