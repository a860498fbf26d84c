// The meaning of each instruction. A function runs the warp's current step for `lanes`, which is not empty. One that
// returns false has to wait, and is called again.
#pragma once

#include "sim/machine.hpp"

namespace tw::sim {

/// Runs a warp for one turn. Returns whether it got anywhere.
bool take_turn(Warp& warp);

// registers.cpp
void run_register_instruction(Warp& warp, Mask lanes);

// memory.cpp
/// Checks an access's alignment and bounds. Returns the offset in the block's shared memory.
int shared_offset(const Warp& warp, Bits address, int bytes, int alignment);
std::uint8_t* global_pointer(const Warp& warp, Bits address, int bytes, int alignment);
/// The first input plus the instruction's offset.
Row addresses_of(const Warp& warp);
void load_global(Warp& warp, Mask lanes);
void prefetch(Warp& warp, Mask lanes);
void store_global(Warp& warp, Mask lanes);
void atomic(Warp& warp, Mask lanes);
void load_shared(Warp& warp, Mask lanes);
void store_shared(Warp& warp, Mask lanes);
void load_matrix(Warp& warp);
void store_matrix(Warp& warp);

// traffic.cpp
/// Counts the current step, which has just run.
void count_instruction(Warp& warp);
void count_global_request(Counters& counters, const Row& addresses, Mask lanes, int bytes);
void count_shared_request(Counters& counters, const Row& addresses, Mask lanes, int bytes);

// barriers.cpp
void barrier(Warp& warp);
void cluster_sync(Warp& warp);
void cluster_arrive(Warp& warp);
bool cluster_wait(Warp& warp);
void proxy_fence(Warp& warp, Mask lanes);
bool resize_registers(Warp& warp);
/// The warp's warpgroup, which must be whole.
Warpgroup& warpgroup_of(const Warp& warp);
void exit_warp(Warp& warp);

// mbarriers.cpp
void mbarrier_init(Warp& warp, Mask lanes);
void mbarrier_arrive(Warp& warp, Mask lanes);
void mbarrier_expect(Warp& warp, Mask lanes);
bool mbarrier_wait(Warp& warp, Mask lanes);
void copy_async_arrive(Warp& warp, Mask lanes);
void store_remote(Warp& warp, Mask lanes);
/// The mbarrier in `owner` that lies where `address` does in the warp's own block.
MBarrier& find_mbarrier(const Warp& warp, int lane, Block& owner, Bits address);
/// The block of that rank, which must still be running.
Block& peer_of(const Warp& warp, Bits rank);
void end_phase_if_complete(MBarrier& barrier);

// copies.cpp
/// Where the 16-byte piece at `address` lies under a swizzle of 0, 32, 64 or 128 bytes.
Bits swizzle(Bits address, int swizzle_bytes);
void copy_async(Warp& warp, Mask lanes);
void tensor_load(Warp& warp, Mask lanes);
void tensor_store(Warp& warp, Mask lanes);
void tensor_store_wait(Warp& warp, Mask lanes);
/// Writes to global memory what the warp's TMA stores still hold: all of it, or what has been awaited.
void land_stores(Warp& warp, bool all);

// tensor_cores.cpp
void mma(Warp& warp);
void wgmma(Warp& warp);
bool wgmma_wait(Warp& warp);
/// Checks the current step, which is no wgmma, against the wgmmas in flight.
void check_wgmma_registers(Warp& warp);

}  // namespace tw::sim
