// The state of a simulated launch. An asynchronous operation holds its memory from its issue until a thread has awaited
// it, whenever the bytes really move, so a missing wait is reported under every schedule.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "sim/async_queue.hpp"
#include "sim/program.hpp"
#include "sim/shadow.hpp"
#include "sim/simulator.hpp"

namespace tw::sim {

struct Block;
struct Cluster;

struct Launch {
  const Kernel& kernel;
  const Program program;
  const Options& options;
  std::span<const Bits> arguments;
  std::vector<std::optional<TensorMap>> maps;
  BlockGrid grid;
  bool may_start_early = false;
  Counters counters;
  std::int64_t instructions = 0;
  std::int64_t global_changes = 0;  ///< Counts the writes that changed global memory.
};

/// The lanes that will go on after a branch or a loop.
struct Frame {
  bool is_loop = false;
  Mask resume = 0;
  Mask otherwise = 0;
};

/// A warp's share of its warpgroup's wgmmas. Groups and fences are counted from 1.
struct WgmmaState {
  struct Register {
    Time in_flight_until = 0;  ///< The last group that uses it.
    Time fences_at_use = 0;    ///< How many fences came before its last use by another instruction.
    int sums = 0;              ///< How many sums that group's wgmma has, if it is one of them; 0 for a fragment of A.
  };
  std::vector<Register> registers;
  Time fences = 0;
  Time committed = 0;
  Time awaited = 0;
  Time last_used_group = 0;
  int last_step = 0;
};

/// Watches for a warp that keeps reading one address while global memory stands still.
struct Poll {
  Bits address = 0;
  int step = 0;
  std::int64_t global_changes = 0;
  int repeats = 0;
};

/// Bytes of a TMA store on their way to global memory.
struct PendingStore {
  Time time = 0;
  int lane = 0;
  Bits address = 0;
  int bytes = 0;
  std::array<std::uint8_t, 16> data{};
};

struct Warp {
  enum class State : std::uint8_t { Running, Parked, Exited };

  Warp(Block& owner, int position);

  const Step& step() const { return program.steps[pc]; }
  const Instr& instr() const { return *step().instr; }
  const Row& row(Slot slot) const { return slot >= 0 ? rows[slot] : program.constants[~slot]; }
  Row& out(int position) { return rows[program.slots[step().operands + position]]; }
  const Row& in(int position) const { return row(program.slots[step().operands + step().outputs + position]); }

  /// Reports a fault of the current step.
  [[noreturn]] void fail(std::string_view cause) const;
  Access access(int lane) const { return access(agent, now, lane); }
  Access access(int by, Time time, int lane) const;

  /// What all of `lanes` know.
  const Knowledge& knowledge(Mask lanes) const { return (lanes & ~informed) == 0 ? known_to_some : known_to_all; }
  /// Whether `earlier` happens before what `lane` does now.
  bool is_after(Access earlier, int lane) const {
    return (earlier.agent == agent && earlier.lane == lane) || knowledge(mask_of(lane)).ordered.knows(earlier) ||
           has_awaited(earlier, lane);
  }
  bool has_awaited(Access earlier, int lane) const;
  /// Hands what `lanes` know and have done to `to`.
  void release(Mask lanes, Knowledge& to);
  void acquire(Mask lanes, const Knowledge& from);
  /// Every lane learns what the others know and have done.
  void synchronize();

  Block& block;
  Launch& launch;
  const Program& program;
  int index;
  State state = State::Running;
  int pc = 0;
  Mask active = kFullMask;
  std::vector<Frame> frames;
  std::vector<Row> rows;
  int turn_length = 0;
  bool wants_to_yield = false;
  bool has_awaited_kernel = false;  ///< It has passed an AwaitEarlierKernel.
  Poll poll;
  std::vector<Slot> loading;  ///< The rows that loads have been asked for since the warp last needed one.

  int agent;
  Time now = 1;
  Knowledge known_to_all;
  Knowledge known_to_some;  ///< What the lanes in `informed` know: the above, and what they acquired alone.
  Mask informed = 0;

  AsyncQueue copies;
  AsyncQueue store_reads;
  AsyncQueue store_writes;
  std::vector<PendingStore> pending_stores;
  WgmmaState wgmma;
  int register_limit = 0;
};

/// Warps that wait for one another.
struct Meeting {
  std::vector<Warp*> warps;
  Knowledge knowledge;
};

struct MBarrier {
  int expected = 0;
  int pending = 0;
  std::int64_t pending_bytes = 0;
  Time phase = 0;
  Knowledge gathered;
  Knowledge published;  ///< As of the end of the last phase.
  int agent = 0;
  Time loads = 0;
};

struct Warpgroup {
  int agent = 0;
  Meeting resizing;
};

struct Block {
  Block(Cluster& owner, int cluster_rank, std::array<std::uint32_t, 3> position);

  /// The shared address of the first dynamic byte. The hardware reserves 1 KiB, and puts the rank in the top byte.
  static constexpr Bits kReservedBytes = 1024;
  Bits shared_base() const { return kReservedBytes + (static_cast<Bits>(rank) << 24); }

  Cluster& cluster;
  int rank;
  std::array<std::uint32_t, 3> coordinates;
  std::deque<Warp> warps;
  int running_warps = 0;
  std::vector<std::uint8_t> shared;
  Shadow shared_shadow;
  Shadow global_shadow;
  std::array<Meeting, 16> barriers;
  std::map<int, MBarrier> mbarriers;  ///< By offset.
  std::vector<Warpgroup> warpgroups;
  int spare_registers = 0;  ///< What setmaxnreg has released, for each thread of one warpgroup.
  /// The last TMA load, store or arrival that each agent aimed at this block. It must know of them when it exits.
  std::map<int, Access> incoming;
  Knowledge known_at_exit;
};

struct Agent {
  const Block* block = nullptr;
  int warp = -1;  ///< -1 if the agent is not one warp's.
};

struct Cluster {
  Cluster(Launch& owner, std::array<std::uint32_t, 3> first_block);

  int add_agent(const Block& block, int warp);

  Launch& launch;
  std::vector<Agent> agents;
  std::deque<Block> blocks;
  Meeting barrier;
  int early_arrivals = 0;  ///< The warps that have passed the ClusterArrive.
  Knowledge known_at_arrival;
  /// Signals to mbarriers from asynchronous operations. The oldest is sent only when no warp can go on without it.
  std::deque<std::function<void()>> completions;
};

}  // namespace tw::sim
