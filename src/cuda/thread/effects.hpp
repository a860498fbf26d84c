// Lowering announces each group of accesses with a Touch instruction, at a point that all the role's threads reach
// together. From the Touches alone come the place of every buffer and every barrier that a hazard needs.
#pragma once

#include <functional>

#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

struct Effect {
  enum class Kind : std::uint8_t {
    Shared,
    Global,
    Ordering,    ///< An acquire or a release: no global access may pass it.
    ProgramEnd,  ///< What follows is another program, whose global accesses need no order with the earlier ones.
  };
  Kind kind = Kind::Shared;
  bool writes = false;
  int buffer = -1;                 ///< Shared.
  bool is_warp_private = false;    ///< Shared: no warp touches another's part of the buffer.
  const ir::Op* access = nullptr;  ///< Global.
  bool is_past = false;            ///< Shared: it stands for reads that have been made, and were ordered.
  bool orders_itself = false;      ///< Global: it needs no barrier after its own earlier runs.
};

/// Sets the buffers' offsets and the kernel's total. A buffer lives from its first Touch to its last; one that has none
/// lives throughout.
void allocate_shared(Kernel& kernel, const std::vector<Effect>& effects);

/// Whether two global accesses of one program, at least one a write, must keep their order.
using Conflict = std::function<bool(const ir::Op& earlier, const ir::Op& later)>;

/// Replaces each Touch by `barrier`, by a WarpSync, by a ClusterSync or by nothing. Only one role may have Touches and
/// barriers.
void place_barriers(Kernel& kernel, const std::vector<Effect>& effects, const Conflict& conflict, const Instr& barrier);

}  // namespace tw::cuda::thread
