// Steps a warp. Lanes that part at a branch run one side after the other, under a mask.
#include "sim/instructions.hpp"

namespace tw::sim {
namespace {

Mask true_lanes(const Row& row) {
  Mask lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) lanes |= static_cast<Mask>(row[lane] & 1) << lane;
  return lanes;
}

/// The next step, or the end of the scope that step `opener` opens if no lane is left in it.
int continue_in(const Warp& warp, int opener) {
  return warp.active != 0 ? warp.pc + 1 : warp.program.steps[opener].partner;
}

/// Returns the next step.
int steer(Warp& warp, Mask lanes) {
  const Step& step = warp.step();
  switch (step.flow) {
    case Flow::If: {
      const Mask taken = true_lanes(warp.in(0));
      warp.frames.push_back({.resume = warp.active, .otherwise = warp.active & ~taken});
      warp.active &= taken;
      return continue_in(warp, warp.pc);
    }
    case Flow::Else: warp.active = warp.frames.back().otherwise; return continue_in(warp, warp.pc);
    case Flow::Loop: warp.frames.push_back({.is_loop = true, .resume = warp.active}); return warp.pc + 1;
    case Flow::Break:
      warp.active &= ~lanes;
      for (auto frame = warp.frames.rbegin(); !frame->is_loop; ++frame) frame->resume &= ~lanes;
      return continue_in(warp, step.scope);
    case Flow::Repeat:
      if (warp.active != 0) return step.partner + 1;
      [[fallthrough]];
    case Flow::EndIf:
      warp.active = warp.frames.back().resume;
      warp.frames.pop_back();
      return continue_in(warp, step.scope);
    default: exit_warp(warp); return warp.pc;
  }
}

bool execute(Warp& warp, Mask lanes) {
  switch (warp.step().opcode) {
    case Opcode::Barrier: barrier(warp); break;
    case Opcode::WarpSync: warp.synchronize(); break;
    case Opcode::ClusterSync: cluster_sync(warp); break;
    case Opcode::ClusterArrive: cluster_arrive(warp); break;
    case Opcode::ClusterWait: return cluster_wait(warp);
    case Opcode::ProxyFence: proxy_fence(warp, lanes); break;
    case Opcode::LoadGlobal: load_global(warp, lanes); break;
    case Opcode::StoreGlobal: store_global(warp, lanes); break;
    case Opcode::Atomic: atomic(warp, lanes); break;
    case Opcode::LoadShared: load_shared(warp, lanes); break;
    case Opcode::StoreShared: store_shared(warp, lanes); break;
    case Opcode::LoadMatrix: load_matrix(warp); break;
    case Opcode::StoreMatrix: store_matrix(warp); break;
    case Opcode::Mma: mma(warp); break;
    case Opcode::CopyAsync: copy_async(warp, lanes); break;
    case Opcode::CopyAsyncCommit: warp.copies.commit(lanes); break;
    case Opcode::CopyAsyncWait: warp.copies.wait(lanes, warp.instr().amount); break;
    case Opcode::CopyAsyncArrive: copy_async_arrive(warp, lanes); break;
    case Opcode::BarrierInit: mbarrier_init(warp, lanes); break;
    case Opcode::BarrierArrive: mbarrier_arrive(warp, lanes); break;
    case Opcode::BarrierExpect: mbarrier_expect(warp, lanes); break;
    case Opcode::BarrierWait: return mbarrier_wait(warp, lanes);
    case Opcode::StoreRemote: store_remote(warp, lanes); break;
    case Opcode::TensorLoad: tensor_load(warp, lanes); break;
    case Opcode::TensorStore: tensor_store(warp, lanes); break;
    case Opcode::TensorStoreCommit:
      warp.store_reads.commit(lanes);
      warp.store_writes.commit(lanes);
      break;
    case Opcode::TensorStoreWait: tensor_store_wait(warp, lanes); break;
    case Opcode::Wgmma: wgmma(warp); break;
    case Opcode::WgmmaFence: ++warp.wgmma.fences; break;
    case Opcode::WgmmaCommit: ++warp.wgmma.committed; break;
    case Opcode::WgmmaWait: return wgmma_wait(warp);
    case Opcode::GrowRegisters:
    case Opcode::ShrinkRegisters: return resize_registers(warp);
    case Opcode::AwaitEarlierKernel: warp.has_awaited_kernel = true; break;
    case Opcode::PrefetchL2: prefetch(warp, lanes); break;
    // Kernels run one at a time here, blocks see one another's stores at once, and there is no cache.
    case Opcode::AdmitLaterKernel:
    case Opcode::Fence:
    case Opcode::BarrierInitFence:
    case Opcode::TensorPrefetch: break;
    default: run_register_instruction(warp, lanes);
  }
  return true;
}

}  // namespace

bool take_turn(Warp& warp) {
  int steps = 0;
  warp.wants_to_yield = false;
  for (; steps < warp.turn_length && warp.state == Warp::State::Running && !warp.wants_to_yield; ++steps) {
    const Step& step = warp.step();
    const Mask lanes = step.is_guarded ? warp.active & true_lanes(warp.row(step.guard)) : warp.active;
    if (step.flow != Flow::None) {
      warp.pc = steer(warp, lanes);
      continue;
    }
    if (step.needs_whole_warp && lanes != kFullMask) {
      warp.fail(fmt::format("a warp-wide instruction runs under divergence, in lanes {:#010x}", lanes));
    }
    if (lanes != 0) {
      if (step.uses_wgmma_registers) check_wgmma_registers(warp);
      if (!execute(warp, lanes)) break;
      count_instruction(warp);
    }
    if (warp.state == Warp::State::Running) ++warp.pc;
  }
  Launch& launch = warp.launch;
  launch.instructions += steps;
  if (launch.options.instruction_limit > 0 && launch.instructions > launch.options.instruction_limit) {
    warp.fail(fmt::format("the launch has not ended after {} instructions", launch.options.instruction_limit));
  }
  return steps > 0;
}

}  // namespace tw::sim
