// What passes, the printer and the simulator need to know of each opcode.
#pragma once

#include "cuda/target.hpp"
#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

struct Traits {
  bool is_pure = false;        ///< It only sets `out` from `in`, so it goes when nothing reads them.
  bool is_warp_wide = false;   ///< It needs all 32 lanes together.
  bool is_structured = false;  ///< It holds other code.
  bool updates_out = false;    ///< It also reads `out`, or pins it.
  /// A load of memory that the kernel writes must not pass it.
  bool orders_global = false;
  bool Target::*needs = nullptr;
};

constexpr Traits traits_of(Opcode opcode) {
  constexpr auto kBasics = &Target::has_sm90_basics;
  switch (opcode) {
    case Opcode::Move:
    case Opcode::Compute:
    case Opcode::ComputePair:
    case Opcode::Pack:
    case Opcode::Unpack:
    case Opcode::CastPair:
    case Opcode::WidenPair:
    case Opcode::MaskAndSet:
    case Opcode::Param:
    case Opcode::Special:
    case Opcode::BufferAddress: return {.is_pure = true};
    case Opcode::Elect: return {.is_pure = true, .is_warp_wide = true, .needs = kBasics};
    case Opcode::ReduceLanes:
    case Opcode::ShuffleXor:
    case Opcode::ShuffleIndex: return {.is_pure = true, .is_warp_wide = true};
    case Opcode::If:
    case Opcode::Loop:
    case Opcode::For:
    case Opcode::Group: return {.is_structured = true};
    case Opcode::Barrier:
    case Opcode::WarpSync: return {.is_warp_wide = true, .orders_global = true};
    case Opcode::ClusterSync:
    case Opcode::ClusterArrive:
    case Opcode::ClusterWait: return {.is_warp_wide = true, .orders_global = true, .needs = kBasics};
    case Opcode::InlinePtx:
    case Opcode::Fence:
    case Opcode::StoreGlobal:
    case Opcode::Atomic:
    case Opcode::Touch: return {.orders_global = true};
    case Opcode::Renew:
    case Opcode::Break:
    case Opcode::LoadGlobal:
    case Opcode::PrefetchL2:
    case Opcode::LoadShared:
    case Opcode::StoreShared:
    case Opcode::CopyAsync:
    case Opcode::CopyAsyncCommit:
    case Opcode::CopyAsyncWait:
    case Opcode::CopyAsyncArrive: return {};
    case Opcode::LoadMatrix:
    case Opcode::Mma: return {.is_warp_wide = true};
    case Opcode::StoreMatrix: return {.is_warp_wide = true, .needs = kBasics};
    case Opcode::ProxyFence:
    case Opcode::BarrierInit:
    case Opcode::BarrierInitFence:
    case Opcode::AdmitLaterKernel:
    case Opcode::BarrierExpect:
    case Opcode::StoreRemote: return {.needs = kBasics};
    case Opcode::AwaitEarlierKernel:
    case Opcode::BarrierArrive:
    case Opcode::BarrierWait: return {.orders_global = true, .needs = kBasics};
    case Opcode::TensorLoad:
    case Opcode::TensorPrefetch: return {.needs = &Target::has_tma};
    case Opcode::TensorStore:
    case Opcode::TensorStoreCommit:
    case Opcode::TensorStoreWait: return {.orders_global = true, .needs = &Target::has_tma};
    case Opcode::Wgmma:
    case Opcode::WgmmaFence:
    case Opcode::WgmmaCommit:
    case Opcode::WgmmaWait: return {.is_warp_wide = true, .updates_out = true, .needs = &Target::has_wgmma};
    case Opcode::GrowRegisters:
    case Opcode::ShrinkRegisters: return {.is_warp_wide = true, .needs = &Target::moves_registers};
  }
  return {};
}

/// Whether it may run earlier, or where it would not have run, as long as its operands are there.
constexpr bool is_arithmetic(Opcode opcode) { return traits_of(opcode).is_pure && !traits_of(opcode).is_warp_wide; }

}  // namespace tw::cuda::thread
