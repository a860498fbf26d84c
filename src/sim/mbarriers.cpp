// An mbarrier's phase ends when no arrival and no byte is pending.
#include <cstring>

#include "sim/instructions.hpp"
#include "sim/races.hpp"

namespace tw::sim {
namespace {

constexpr int kMBarrierBytes = 8;

/// Visits the lanes in sets that name one mbarrier. `ranks` may be null.
template <class Visit>
void for_each_mbarrier(const Warp& warp, Mask lanes, const Row* ranks, Visit visit) {
  const Row& addresses = warp.in(0);
  while (lanes != 0) {
    const int first = first_lane(lanes);
    Mask alike = 0;
    for_each_lane(lanes, [&](int lane) {
      if (addresses[lane] == addresses[first] && (ranks == nullptr || (*ranks)[lane] == (*ranks)[first])) {
        alike |= mask_of(lane);
      }
    });
    Block& owner = ranks == nullptr ? warp.block : peer_of(warp, (*ranks)[first]);
    const int witness = std::has_single_bit(alike) ? first : kLanes - 1 - std::countl_zero(alike);
    visit(find_mbarrier(warp, witness, owner, addresses[first] + warp.instr().offset), owner, alike);
    lanes &= ~alike;
  }
}

}  // namespace

Block& peer_of(const Warp& warp, Bits rank) {
  Cluster& cluster = warp.block.cluster;
  if (rank >= cluster.blocks.size()) {
    warp.fail(fmt::format("there is no rank {} in a cluster of {}", rank, cluster.blocks.size()));
  }
  Block& peer = cluster.blocks[rank];
  if (peer.running_warps == 0) {
    warp.fail(fmt::format("block {} exits while a peer can still signal it from here", peer.coordinates[0]));
  }
  return peer;
}

MBarrier& find_mbarrier(const Warp& warp, int lane, Block& owner, Bits address) {
  const int offset = shared_offset(warp, address, kMBarrierBytes, kMBarrierBytes);
  for (const Cell& cell : owner.shared_shadow.cells(offset, kMBarrierBytes)) {
    if (!cell.write.exists()) warp.fail(fmt::format("nothing initialized the mbarrier at shared offset {}", offset));
    if (warp.program.steps[cell.write.step].opcode != Opcode::BarrierInit) {
      warp.fail(
          fmt::format("the mbarrier at shared offset {} was overwritten by {}", offset, describe(warp, cell.write)));
    }
    if (!warp.is_after(cell.write, lane)) {
      warp.fail(fmt::format("race on shared memory: this use of the mbarrier at offset {} is not ordered after {}",
                            offset, describe(warp, cell.write)));
    }
  }
  return owner.mbarriers.at(offset);
}

void end_phase_if_complete(MBarrier& barrier) {
  if (barrier.pending != 0 || barrier.pending_bytes != 0) return;
  ++barrier.phase;
  barrier.pending = barrier.expected;
  barrier.published = barrier.gathered;
}

void mbarrier_init(Warp& warp, Mask lanes) {
  const Row addresses = addresses_of(warp);
  const RaceCheck check(warp, Space::Shared);
  for_each_lane(lanes, [&](int lane) {
    const int offset = shared_offset(warp, addresses[lane], kMBarrierBytes, kMBarrierBytes);
    check.write(offset, kMBarrierBytes, warp.access(lane));
    MBarrier& barrier = warp.block.mbarriers[offset];
    const int arrivals = warp.instr().amount;
    barrier = {.expected = arrivals, .pending = arrivals, .agent = barrier.agent, .loads = barrier.loads};
  });
}

void mbarrier_arrive(Warp& warp, Mask lanes) {
  const Row* ranks = warp.step().inputs > 1 ? &warp.in(1) : nullptr;
  for_each_mbarrier(warp, lanes, ranks, [&](MBarrier& barrier, Block& owner, Mask alike) {
    if (&owner != &warp.block) owner.incoming[warp.agent] = warp.access(first_lane(alike));
    warp.release(alike, barrier.gathered);
    for_each_lane(alike, [&](int) {
      if (--barrier.pending < 0) {
        warp.fail(fmt::format("an mbarrier gets more than the {} arrivals that it expects", barrier.expected));
      }
      end_phase_if_complete(barrier);
    });
  });
}

void mbarrier_expect(Warp& warp, Mask lanes) {
  for_each_mbarrier(warp, lanes, nullptr, [&](MBarrier& barrier, Block&, Mask alike) {
    barrier.pending_bytes += std::int64_t{warp.instr().amount} * std::popcount(alike);
    if (barrier.pending_bytes >= 1 << 20) warp.fail("an mbarrier expects more bytes than it can count");
    end_phase_if_complete(barrier);
  });
}

bool mbarrier_wait(Warp& warp, Mask lanes) {
  const Row& parities = warp.in(1);
  bool has_ended = true;
  for_each_mbarrier(warp, lanes, nullptr, [&](MBarrier& barrier, Block&, Mask alike) {
    for_each_lane(alike, [&](int lane) {
      if (parities[lane] > 1) warp.fail(fmt::format("the parity {} is neither 0 nor 1", parities[lane]));
      has_ended = has_ended && parities[lane] != barrier.phase % 2;
    });
    if (has_ended) warp.acquire(alike, barrier.published);
  });
  return has_ended;
}

void copy_async_arrive(Warp& warp, Mask lanes) {
  warp.copies.hand_over(lanes);
  for_each_mbarrier(warp, lanes, nullptr, [&](MBarrier& barrier, Block& owner, Mask alike) {
    owner.cluster.completions.push_back([&barrier, alike, agent = warp.copies.agent, time = warp.copies.now()] {
      barrier.gathered.ordered.learn(agent, time, alike);
      barrier.pending -= std::popcount(alike);
      end_phase_if_complete(barrier);
    });
  });
}

void store_remote(Warp& warp, Mask lanes) {
  const Row addresses = addresses_of(warp);
  const int bytes = size_of(warp.instr().in[1].type);
  for_each_lane(lanes, [&](int lane) {
    Block& target = peer_of(warp, warp.in(3)[lane]);
    MBarrier& barrier = find_mbarrier(warp, lane, target, warp.in(2)[lane]);
    if (barrier.agent == 0) barrier.agent = target.cluster.add_agent(target, -1);
    const Access access = warp.access(barrier.agent, ++barrier.loads, lane);
    const int offset = shared_offset(warp, addresses[lane], bytes, bytes);
    RaceCheck(warp, Space::Shared, target).write(offset, bytes, access);
    std::memcpy(&target.shared[offset], &warp.in(1)[lane], bytes);
    target.incoming[barrier.agent] = access;
    // Its completion is a release.
    Knowledge sent;
    warp.release(mask_of(lane), sent);
    sent.ordered.learn(access.agent, access.time);
    target.cluster.completions.push_back([&barrier, bytes, sent = std::move(sent)] {
      barrier.gathered.join(sent);
      barrier.pending_bytes -= bytes;
      end_phase_if_complete(barrier);
    });
  });
}

}  // namespace tw::sim
