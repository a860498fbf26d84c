// Schedules clusters and warps, and finds deadlocks.
#include "sim/simulator.hpp"

#include <algorithm>
#include <memory>
#include <numeric>

#include "sim/instructions.hpp"
#include "support/interrupts.hpp"

namespace tw::sim {
namespace {

/// Reads of one unchanging address after which a warp counts as spinning for ever.
constexpr int kEndlessPolls = 50000;

std::string describe_wait(Warp& warp) {
  const Instr& instr = warp.instr();
  switch (instr.opcode) {
    case Opcode::Barrier:
      return fmt::format("barrier {}, which has {} of {} threads", instr.index,
                         warp.block.barriers[instr.index].warps.size() * kLanes, instr.amount);
    case Opcode::ClusterWait:
    case Opcode::ClusterSync: return "the cluster's barrier";
    case Opcode::WgmmaWait: return "a wgmma that not all of its warpgroup has issued";
    case Opcode::BarrierWait: {
      const int lane = first_lane(warp.active);
      const auto offset = static_cast<int>(warp.in(0)[lane] + instr.offset - warp.block.shared_base());
      const auto found = warp.block.mbarriers.find(offset);
      if (found == warp.block.mbarriers.end()) return "an mbarrier";
      return fmt::format("phase {} of the mbarrier at offset {}, which lacks {} arrivals and {} bytes",
                         found->second.phase, offset, found->second.pending, found->second.pending_bytes);
    }
    default: return fmt::format("setmaxnreg to {} registers, with {} spare", instr.amount, warp.block.spare_registers);
  }
}

[[noreturn]] void fail_deadlock(Cluster& cluster) {
  std::string waits;
  const Warp* first = nullptr;
  for (Block& block : cluster.blocks) {
    int previous_step = -1;
    for (Warp& warp : block.warps) {
      if (warp.state == Warp::State::Exited || warp.pc == previous_step) continue;
      if (first == nullptr) first = &warp;
      previous_step = warp.pc;
      waits += fmt::format("{} warp {} of block {} waits at line {} for {}", waits.empty() ? "" : ";", warp.index,
                           block.coordinates[0], warp.instr().loc.line, describe_wait(warp));
    }
  }
  fail_at(first->instr().loc, "deadlock:" + waits);
}

/// Runs one hardware launch.
class Scheduler {
 public:
  Scheduler(Launch& launch, int resident_blocks)
      : launch_(launch),
        state_(launch.options.seed),
        capacity_(std::max(1, resident_blocks / launch.grid.cluster)),
        clusters_(std::uint64_t{launch.grid.blocks[0]} * launch.grid.blocks[1] / launch.grid.cluster *
                  launch.grid.blocks[2]) {
    if (launch.options.starts_in_order) return;
    // Stepping by a number that is prime to the count visits every cluster once.
    next_ = random(clusters_);
    do {
      stride_ = 1 + random(clusters_);
    } while (std::gcd(stride_, clusters_) != 1);
  }

  void run() {
    InterruptCounter interrupts;
    for (start_clusters(); !live_.empty(); start_clusters()) {
      const std::size_t chosen = random(live_.size());
      if (!run_round(live_[chosen])) live_.erase(live_.begin() + static_cast<std::ptrdiff_t>(chosen));
      check_for_endless_spins();
      interrupts.tick();
    }
  }

 private:
  struct Live {
    std::unique_ptr<Cluster> cluster;
    std::vector<Warp*> warps;
    const Warp* spinner = nullptr;
  };

  std::uint64_t random(std::uint64_t limit) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(state_) * limit >> 64);
  }

  void start_clusters() {
    const BlockGrid& grid = launch_.grid;
    auto sides = grid.blocks;
    sides[grid.cluster_axis] /= grid.cluster;
    for (; started_ < clusters_ && count(live_) < capacity_; ++started_, next_ = (next_ + stride_) % clusters_) {
      std::array position = {static_cast<std::uint32_t>(next_ % sides[0]),
                             static_cast<std::uint32_t>(next_ / sides[0] % sides[1]),
                             static_cast<std::uint32_t>(next_ / sides[0] / sides[1])};
      position[grid.cluster_axis] *= grid.cluster;
      Live& live = live_.emplace_back(Live{std::make_unique<Cluster>(launch_, position)});
      for (Block& member : live.cluster->blocks) {
        for (Warp& warp : member.warps) {
          // Turns of very different lengths let some warps run far ahead of the others.
          warp.turn_length = 64 << 3 * random(4);
          live.warps.push_back(&warp);
        }
      }
    }
  }

  /// Gives each warp a turn. Returns whether any is left.
  bool run_round(Live& live) {
    for (std::size_t i = live.warps.size(); i > 1; --i) std::swap(live.warps[i - 1], live.warps[random(i)]);
    bool progressed = false;
    for (Warp* warp : live.warps) {
      progressed |= take_turn(*warp);
      if (warp->wants_to_yield && warp->poll.repeats > 0) live.spinner = warp;
    }
    std::erase_if(live.warps, [](const Warp* warp) { return warp->state == Warp::State::Exited; });
    if (live.warps.empty()) return false;
    auto& completions = live.cluster->completions;
    if (!completions.empty() && (!progressed || is_spinning(live, 1))) {
      completions.front()();
      completions.pop_front();
    } else if (!progressed) {
      fail_deadlock(*live.cluster);
    }
    return true;
  }

  bool is_spinning(const Live& live, int polls) const {
    return live.spinner != nullptr && live.spinner->state != Warp::State::Exited &&
           live.spinner->poll.repeats >= polls && live.spinner->poll.global_changes == launch_.global_changes;
  }

  void check_for_endless_spins() const {
    const auto is_endless = [&](const Live& live) { return is_spinning(live, kEndlessPolls); };
    if (live_.empty() || !std::all_of(live_.begin(), live_.end(), is_endless)) return;
    fail_at(launch_.program.steps[live_[0].spinner->poll.step].instr->loc,
            "deadlock: every running block spins on global memory that nothing changes{}",
            started_ < clusters_ ? ", and the others cannot start until one ends" : "");
  }

  Launch& launch_;
  std::uint64_t state_;
  int capacity_;
  std::uint64_t clusters_;
  std::uint64_t started_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t stride_ = 1;
  std::vector<Live> live_;
};

}  // namespace

Counters run(const Kernel& kernel, const LaunchPlan& plan, const GridSize& grid, std::span<const Bits> arguments,
             const Options& options) {
  ensure(arguments.size() == kernel.params.size(), "the simulator got the wrong number of arguments");
  ensure(plan.threads == kernel.threads && plan.blocks == kernel.blocks && plan.shared_bytes >= kernel.shared_bytes &&
             count(plan.tensor_maps) == kernel.tensor_maps,
         "a launch plan does not match its kernel");
  Launch launch{kernel, decode(kernel), options, arguments};
  launch.may_start_early = plan.may_start_early;
  ensure(count(launch.program.steps) <= Access::kMaxStep, "a kernel is too long for the simulator");
  std::uint32_t valid_maps = 0;
  for (const TensorMapPlan& map : plan.tensor_maps) {
    launch.maps.push_back(map.evaluate(arguments));
    if (launch.maps.back()) valid_maps |= 1u << (launch.maps.size() - 1);
  }
  for (std::int64_t number = 0; const auto blocks = plan.block_grid(grid, options.multiprocessors, number); ++number) {
    launch.grid = *blocks;
    launch.grid.params.valid_maps = valid_maps;
    Scheduler(launch, options.multiprocessors * std::max(plan.blocks, plan.blocks_per_multiprocessor)).run();
  }
  return launch.counters;
}

}  // namespace tw::sim
