// Where warps meet, and how they end.
#include "sim/instructions.hpp"
#include "sim/races.hpp"

namespace tw::sim {
namespace {

/// Parks the warp, unless it is the last of `warps` to come. Then it wakes the others after their step and returns
/// true.
bool meet(Warp& warp, Meeting& meeting, int warps) {
  if (count(meeting.warps) + 1 < warps) {
    meeting.warps.push_back(&warp);
    warp.state = Warp::State::Parked;
    return false;
  }
  for (Warp* other : meeting.warps) {
    other->state = Warp::State::Running;
    ++other->pc;
  }
  meeting.warps.clear();
  return true;
}

/// A meeting that orders memory.
bool synchronize_at(Warp& warp, Meeting& meeting, int warps) {
  warp.release(kFullMask, meeting.knowledge);
  warp.informed = 0;
  if (count(meeting.warps) + 1 == warps) {
    warp.known_to_all = meeting.knowledge;
    for (Warp* other : meeting.warps) other->known_to_all = meeting.knowledge;
    meeting.knowledge = {};
  }
  return meet(warp, meeting, warps);
}

void require_same_amount(const Warp& warp, const Meeting& meeting, std::string_view what) {
  if (meeting.warps.empty() || meeting.warps[0]->instr().amount == warp.instr().amount) return;
  const Warp& other = *meeting.warps[0];
  warp.fail(fmt::format("this {} names {}, but that of warp {} at line {} names {}", what, warp.instr().amount,
                        other.index, other.instr().loc.line, other.instr().amount));
}

[[noreturn]] void fail_in_flight(const Block& block, int step, std::string_view what) {
  fail_at(block.cluster.launch.program.steps[step].instr->loc, "block {} exits while {}", block.coordinates[0], what);
}

void exit_block(Block& block) {
  for (const auto& [agent, access] : block.incoming) {
    if (block.known_at_exit.ordered.knows(access)) continue;
    const bool is_load = block.cluster.launch.program.steps[access.step].opcode == Opcode::TensorLoad;
    fail_in_flight(block, access.step, is_load ? "this TMA load is in flight" : "a peer can still signal it from here");
  }
}

}  // namespace

void barrier(Warp& warp) {
  const Instr& instr = warp.instr();
  Meeting& meeting = warp.block.barriers[instr.index + (instr.is_per_crew ? warp.index * kLanes / instr.amount : 0)];
  require_same_amount(warp, meeting, "barrier");
  if (synchronize_at(warp, meeting, warp.instr().amount / kLanes)) ++warp.launch.counters.barriers;
}

void cluster_sync(Warp& warp) {
  Cluster& cluster = warp.block.cluster;
  synchronize_at(warp, cluster.barrier, count(cluster.blocks) * count(warp.block.warps));
}

void cluster_arrive(Warp& warp) {
  Cluster& cluster = warp.block.cluster;
  warp.release(kFullMask, cluster.known_at_arrival);
  ++cluster.early_arrivals;
}

bool cluster_wait(Warp& warp) {
  const Cluster& cluster = warp.block.cluster;
  if (cluster.early_arrivals != count(cluster.blocks) * count(warp.block.warps)) return false;
  warp.acquire(kFullMask, cluster.known_at_arrival);
  return true;
}

void proxy_fence(Warp& warp, Mask lanes) {
  if (!warp.program.uses_async_proxy) return;
  Knowledge before;
  warp.release(lanes, before);
  warp.acquire(lanes, {.fenced = std::move(before.ordered)});
}

Warpgroup& warpgroup_of(const Warp& warp) {
  const int index = warp.index / kWarpsPerGroup;
  if (index >= count(warp.block.warpgroups)) warp.fail("a warpgroup-wide instruction runs in fewer than four warps");
  return warp.block.warpgroups[index];
}

bool resize_registers(Warp& warp) {
  Meeting& meeting = warpgroup_of(warp).resizing;
  require_same_amount(warp, meeting, "setmaxnreg");
  const int amount = warp.instr().amount;
  const int growth = amount - warp.register_limit;
  if (warp.step().opcode == Opcode::GrowRegisters ? growth < 0 : growth > 0) {
    warp.fail(fmt::format("setmaxnreg goes the wrong way, from {} registers to {}", warp.register_limit, amount));
  }
  if (count(meeting.warps) + 1 == kWarpsPerGroup) {
    if (growth > warp.block.spare_registers) return false;
    warp.block.spare_registers -= growth;
  }
  warp.register_limit = amount;
  meet(warp, meeting, kWarpsPerGroup);
  return true;
}

void exit_warp(Warp& warp) {
  Block& block = warp.block;
  if (const int step = warp.copies.unfinished_step(); step >= 0) {
    fail_in_flight(block, step, "this cp.async is in flight");
  }
  if (const int step = warp.store_reads.unfinished_step(); step >= 0) {
    fail_in_flight(block, step, "this TMA store is in flight");
  }
  if (warp.wgmma.last_used_group > warp.wgmma.awaited) {
    fail_in_flight(block, warp.wgmma.last_step, "this wgmma is in flight");
  }
  land_stores(warp, true);
  warp.release(kFullMask, block.known_at_exit);
  warp.state = Warp::State::Exited;
  if (--block.running_warps == 0) exit_block(block);
}

}  // namespace tw::sim
