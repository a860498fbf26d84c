// The passes on thread IR, which run once its barriers are placed. optimize.cpp puts them in order.
#pragma once

#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

/// How many registers the passes may spend on having loads under way early.
struct LoadBudget {
  int together = 0;              ///< In straight code, and in the iterations of an unrolled loop.
  int ahead = 0;                 ///< From one iteration to the next.
  bool warms_cache = false;      ///< Those loads are also asked of L2, some iterations sooner.
  bool may_cost_blocks = false;  ///< Fewer blocks may then fit a multiprocessor.
};

/// Runs all of the below, and turns each For into a Loop.
void optimize(Kernel& kernel, const LoadBudget& budget);

/// Drops the pure instructions whose results nothing reads.
void remove_dead_code(Kernel& kernel);

// Each of these takes a For, and gives code that must run just before it or, for `unroll`, in its place.

/// Takes the divisions that do not change out of the loop. The C++ compiler never does.
Code hoist_divisions(Instr& loop);
/// Runs several iterations of a short loop at a time. Empty, with nothing changed, if that would not pay.
Code unroll(Kernel& kernel, const Instr& loop, int load_registers);
/// Has each iteration make the small loads of the next.
Code load_ahead(Kernel& kernel, Instr& loop, int load_registers, bool warms_cache);
/// Turns products of the counter into sums that the loop carries.
Code reduce_strength(Kernel& kernel, Instr& loop);

/// Moves each load up to an earlier one that it does not depend on, so that they wait for memory together.
void issue_loads_together(Code& code, int load_registers);

/// Moves the first loads that may start early to before the wait for the earlier kernel.
void start_early_loads(Code& code);

/// Moves arithmetic down to its first use, but not past a barrier or control flow. That takes the fewest registers.
void sink_arithmetic(Kernel& kernel);

/// Moves each group of cp.async down among the reads of the mma.sync that follow it. Their issue then costs the tensor
/// cores nothing.
void interleave_copies(Code& code);

}  // namespace tw::cuda::thread
