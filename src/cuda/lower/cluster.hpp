// A program whose tiles are too large for one block runs on a cluster of them. To layouts the cluster is one wide
// block: the top bits of a warp's number are its block's rank. Shared memory stays each block's own, but for what is
// here.
#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

/// Thrown by the lowering of what cannot be done across blocks. The kernel is then compiled for one block.
struct NeedsOneBlock {
  Loc loc;
  std::string reason;
};

/// The same tile with a copy in every block. Where blocks had copies already, that of the first counts.
Tile gather_from_blocks(Emitter& emitter, const Tile& tile);

/// Has the blocks meet if the addresses from `lowest` to `highest` reach into the span of those that this place in the
/// code has been given since they last met here. Both are the same in all threads.
void sync_on_return(Emitter& emitter, Operand lowest, Operand highest);

/// Has the blocks meet before one first writes to another. It runs last, on the finished code.
void open_cluster(thread::Kernel& kernel);

}  // namespace tw::cuda
