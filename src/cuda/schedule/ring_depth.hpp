// How many stages fit beside a producer, and whether blocks share them. A cost model may ask too, before anything is
// compiled.
#pragma once

#include <algorithm>

namespace tw::cuda {

/// What a block's consumers need besides the rings. Each warp stages its part of the output in two boxes of 2 KiB.
constexpr int staging_bytes(int warps) { return (4 * warps + 1) << 10; }

struct RingDepth {
  int blocks_per_multiprocessor;
  int stages;
};

/// `reserved` is the shared memory that is no stage. A light block shares its multiprocessor if that leaves each of the
/// two `fewest_shared` stages.
constexpr RingDepth ring_depth(int shared_limit, int reserved, int stage_bytes, bool is_light, int fewest_shared = 4) {
  constexpr int kMostStages = 8;
  const int half = (shared_limit / 2 - (1 << 10) - reserved) / stage_bytes;
  const bool shares = is_light && half >= fewest_shared;
  return {shares ? 2 : 1, std::clamp(shares ? half : (shared_limit - reserved) / stage_bytes, 2, kMostStages)};
}

/// Multicast saves L2 traffic, which only large stages are short of. But a pair starts 0.4 us later, and its blocks
/// wait for each other, which the products of one warpgroup do not hide.
constexpr bool is_worth_pairing(int stage_bytes, int warps) { return stage_bytes >= 32 << 10 && warps > 4; }

}  // namespace tw::cuda
