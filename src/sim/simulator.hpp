#pragma once

#include <span>
#include <vector>

#include "cuda/thread/thread_ir.hpp"
#include "target/launch_plan.hpp"

namespace tw::sim {

/// The addresses from `first` to before `last`.
struct Window {
  Bits first = 0;
  Bits last = 0;
};

struct Options {
  std::uint64_t seed = 1;  ///< Decides the order of warps and blocks.
  int multiprocessors = 3;
  std::vector<Window> memory;          ///< If there are any, a global access outside them is reported.
  std::int64_t instruction_limit = 0;  ///< If nonzero, a launch whose warps run more instructions is reported.
  bool starts_in_order = false;        ///< Blocks start as a GPU starts them, x fastest, rather than at random.
};

/// Totals over a launch. A request is one instruction of one warp.
struct Counters {
  std::int64_t global_requests = 0;
  std::int64_t global_bytes = 0;    ///< What the lanes asked for.
  std::int64_t global_sectors = 0;  ///< The 32-byte sectors that each request touched.
  std::int64_t filled_bytes = 0;    ///< Zeros that TMA wrote for what lies outside a tensor.
  std::int64_t shared_requests = 0;
  std::int64_t bank_conflicts = 0;  ///< Passes over the banks beyond the fewest that the access width allows.
  std::int64_t barriers = 0;        ///< bar.sync that ended, each counted once for all its warps.
  std::int64_t instructions = 0;    ///< Those that warps ran, less moves and the ones that only name a value.
  std::int64_t divisions = 0;       ///< Those among them that divide integers by a register.
  std::int64_t shuffles = 0;
  std::int64_t fences = 0;  ///< Fences, and atomics that are not relaxed.
  /// Times that a warp needed a loaded value, for all that it had asked for until then.
  std::int64_t memory_waits = 0;
  /// The addresses that were prefetched into L2 while the earlier kernel might still run.
  std::vector<Bits> early_prefetches;
  std::vector<Bits> early_loads;  ///< Likewise.
};

/// Runs a launch on host memory. A race, a read of unwritten or unawaited shared memory, a misaligned access, a
/// global access before the wait for the earlier kernel and a deadlock each throw a KernelError with the source line.
Counters run(const cuda::thread::Kernel& kernel, const LaunchPlan& plan, const GridSize& grid,
             std::span<const Bits> arguments, const Options& options = {});

}  // namespace tw::sim
