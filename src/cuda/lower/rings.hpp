// The rings' barriers, and the actions that hand their stages round.
#pragma once

#include "cuda/lower/lowering.hpp"

namespace tw::cuda {

/// Gives each ring that needs them its mbarriers, and sets them up in the block's first thread.
void initialize_rings(KernelContext& context);
/// Their stages and their barriers.
std::vector<int> buffers_of_rings(const KernelContext& context);
Operand own_warpgroup(const KernelContext& context);
/// Puts the role at the start of each ring.
void start_cursors(RoleLowering& lowering, bool is_producer);
/// Has the producer wait until the consumers have released every stage.
void await_free_rings(RoleLowering& lowering);

/// The mbarrier on which the copies into that stage of a ring complete.
Operand full_barrier(RoleLowering& lowering, int ring, Operand stage);

void lower(RoleLowering& lowering, const ir::Op& op, action::Acquire acquire);
void lower(RoleLowering& lowering, const ir::Op& op, action::Publish publish);
void lower(RoleLowering& lowering, const ir::Op& op, action::Await await);
void lower(RoleLowering& lowering, const ir::Op& op, action::Peek peek);
void lower(RoleLowering& lowering, const ir::Op& op, action::Recheck recheck);
void lower(RoleLowering& lowering, const ir::Op& op, action::Release release);
void lower(RoleLowering& lowering, const ir::Op& op, action::Open open);
void lower(RoleLowering& lowering, const ir::Op& op, action::Meet meet);
void lower(RoleLowering& lowering, const ir::Op& op, action::Land land);
void lower(RoleLowering& lowering, const ir::Op& op, action::Free free);
void lower(RoleLowering& lowering, const ir::Op& op, action::Close close);
void lower(RoleLowering& lowering, const ir::Op& op, action::TakeTurn take);
void lower(RoleLowering& lowering, const ir::Op& op, action::PassTurn pass);
void lower(RoleLowering& lowering, const ir::Op& op, action::Launch launch);

}  // namespace tw::cuda
