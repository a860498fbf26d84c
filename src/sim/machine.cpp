#include "sim/machine.hpp"

#include <algorithm>

namespace tw::sim {
namespace {

/// What ptxas gives each thread of a kernel that uses setmaxnreg: all that its launch bounds allow.
int registers_at_entry(const Kernel& kernel) {
  constexpr int kRegisterFile = 65536;
  return std::min(256, kRegisterFile / (kernel.threads * std::max(1, kernel.min_blocks)) / 8 * 8);
}

}  // namespace

Warp::Warp(Block& owner, int position)
    : block(owner),
      launch(owner.cluster.launch),
      program(launch.program),
      index(position),
      rows(program.rows),
      agent(owner.cluster.add_agent(owner, position)),
      register_limit(registers_at_entry(launch.kernel)) {
  wgmma.registers.resize(program.wgmma_rows);
}

void Warp::fail(std::string_view cause) const {
  const auto [x, y, z] = block.coordinates;
  fail_at(instr().loc, "{} (warp {} of block {},{},{})", cause, index, x, y, z);
}

Access Warp::access(int by, Time time, int lane) const {
  if (time > Access::kMaxTime) fail("the kernel synchronizes more often than the simulator can count");
  return {time, static_cast<std::uint64_t>(pc), static_cast<std::uint64_t>(by), static_cast<std::uint64_t>(lane)};
}

bool Warp::has_awaited(Access earlier, int lane) const {
  if (earlier.lane != lane || lane == kAllLanes) return false;
  for (const AsyncQueue* queue : {&copies, &store_reads, &store_writes}) {
    if (earlier.agent == queue->agent) return earlier.time <= queue->awaited(lane);
  }
  return false;
}

void Warp::release(Mask lanes, Knowledge& to) {
  to.join((lanes & informed) != 0 ? known_to_some : known_to_all);
  to.ordered.learn(agent, now++, lanes);
  for (const AsyncQueue* queue : {&copies, &store_reads, &store_writes}) queue->publish(lanes, to.ordered);
}

void Warp::acquire(Mask lanes, const Knowledge& from) {
  if (lanes == kFullMask) {
    known_to_all.join(from);
  } else {
    if (informed == 0) known_to_some = known_to_all;
    informed |= lanes;
  }
  if (informed != 0) known_to_some.join(from);
}

void Warp::synchronize() {
  release(kFullMask, known_to_all);
  informed = 0;
}

Block::Block(Cluster& owner, int cluster_rank, std::array<std::uint32_t, 3> position)
    : cluster(owner), rank(cluster_rank), coordinates(position), shared(owner.launch.kernel.shared_bytes) {
  running_warps = owner.launch.kernel.threads / kLanes;
  for (int index = 0; index < running_warps; ++index) warps.emplace_back(*this, index);
  warpgroups.resize(running_warps / kWarpsPerGroup);
}

Cluster::Cluster(Launch& owner, std::array<std::uint32_t, 3> first_block) : launch(owner), agents(1) {
  for (int rank = 0; rank < launch.grid.cluster; ++rank, ++first_block[launch.grid.cluster_axis])
    blocks.emplace_back(*this, rank, first_block);
}

int Cluster::add_agent(const Block& block, int warp) {
  ensure(count(agents) <= Access::kMaxAgent, "a cluster has more warps and mbarriers than the simulator can follow");
  agents.push_back({&block, warp});
  return count(agents) - 1;
}

}  // namespace tw::sim
