// Sizes count *words*: the 32-bit registers that hold a program's tiles. They come from measurements on an H100.
#include "ops/rows/tiling.hpp"

#include <algorithm>

#include "runtime/plans/recorder.hpp"
#include "support/bits.hpp"
#include "target/gpu_sizes.hpp"
#include "target/launch_plan.hpp"

namespace tw::ops {
namespace {

constexpr int kWordsInWarp = 32 * 64;
constexpr int kLeastWarps = 4;
/// Enough work to outweigh a program's start.
constexpr int kLeastWords = 4096;
/// Two blocks of this size share a multiprocessor, so that one loads while the other computes.
constexpr int kWordsInBlock = 8 * kWordsInWarp;
constexpr int kMostWordsInBlock = 2 * kWordsInBlock;
/// In columns.
constexpr int kMostReloadedInBlock = 16384;

int power_above(int value) { return 1 << ceil_log2(value); }

int words_for_element(const RowShape& shape) {
  const int tiles = shape.memory == RowMemory::ColumnSums ? 4 : shape.memory == RowMemory::TwoTiles ? 2 : 1;
  return tiles * size_of(shape.real) / 4;
}

/// Powers of two keep the variants few. Long rows also get sizes between them, since idle registers limit their speed.
int block_for(std::int64_t width) {
  const int power = std::max(4, 1 << ceil_log2(width));
  const int step = power > 32768 ? power / 8 : power > 1024 ? power / 4 : power;
  return round_up(std::max(1, static_cast<int>(width)), step);
}

/// A row stays in the cache between passes. Four sizes to each doubling leave little of a tile idle.
RowTiling cpu_tiling(const RowShape& shape) {
  constexpr int kMostBlock = 16384;
  constexpr int kMostRows = 64;
  if (shape.width > kMostBlock) return {.block = kMostBlock / 4, .streams = true};
  const int power = std::max(16, 1 << ceil_log2(shape.width));
  const int block = power < 512 ? power : round_up(static_cast<int>(shape.width), power / 8);
  return {.rows = std::clamp(kLeastWords / power, 1, kMostRows), .block = block};
}

/// A tile spans enough rows to use whole cache lines.
RowTiling crosswise_tiling(const RowShape& shape, int most_blocks, int multiprocessors) {
  const int words = words_for_element(shape);
  const int least_rows = 64 / shape.element_bytes;
  const int room = kWordsInBlock / words / least_rows;
  if (shape.memory == RowMemory::Nothing || shape.memory == RowMemory::ColumnSums) most_blocks = 1;
  // The blocks of a cluster are half as large, or only one would fit a multiprocessor.
  if (shape.width > std::int64_t{room} * std::max(1, most_blocks / 2)) {
    const int blocks = shape.rows / (2 * least_rows) < std::int64_t{2} * multiprocessors ? most_blocks : 1;
    return {.rows = 2 * least_rows, .block = blocks * room / 4, .streams = true, .num_blocks = blocks};
  }
  const int block = block_for(shape.width);
  return {.rows = std::max(least_rows, kLeastWords / power_above(words * block)),
          .block = block,
          .num_blocks = block > room ? power_above(ceil_div(2 * block, room)) : 1};
}

RowTiling gpu_tiling(const RowShape& shape, int most_blocks, int multiprocessors) {
  const int words = words_for_element(shape);
  // A thread has one vector of each row, so it sums its columns alone.
  if (shape.memory == RowMemory::SomeColumnSums)
    return {.rows = 4, .block = kLeastWarps * 32 * 16 / shape.element_bytes, .num_warps = kLeastWarps};
  if (shape.memory == RowMemory::OneColumnSum) {
    const int block = block_for(shape.width);
    return {.block = block, .num_warps = 16, .num_blocks = power_above(ceil_div(block, kMostReloadedInBlock))};
  }
  const bool has_many_rows = shape.rows >= std::int64_t{4} * multiprocessors;
  if (shape.memory == RowMemory::Nothing && has_many_rows && shape.width * words > 2 * std::int64_t{kLeastWords})
    return {.block = kLeastWords / words, .streams = true, .num_warps = kLeastWarps};
  if (shape.width * words > std::int64_t{kMostWordsInBlock} * most_blocks) {
    const int blocks = shape.rows < multiprocessors ? most_blocks : 1;
    return {.block = blocks * kWordsInBlock / words, .streams = true, .num_warps = 8, .num_blocks = blocks};
  }

  const int block = block_for(shape.width);
  const int in_row = power_above(words * block);
  if (shape.memory == RowMemory::ColumnSums) {
    // Its loop over rows pays for each barrier, so it takes few warps and few blocks.
    const int blocks = std::max(1, in_row / kMostWordsInBlock);
    return {.rows = std::max(1, kWordsInBlock / in_row),
            .block = block,
            .num_warps = std::max(kLeastWarps, in_row / blocks / (2 * kWordsInWarp)),
            .num_blocks = blocks};
  }
  // Small blocks fill a multiprocessor most evenly. More rows make up for the work that a skew takes.
  const int blocks = in_row > kWordsInBlock ? std::min(most_blocks, in_row / (kLeastWarps * kWordsInWarp)) : 1;
  return {.rows = std::max(1, (shape.is_skewed ? 2 : 1) * kLeastWords / in_row),
          .block = block,
          .num_warps = std::max(kLeastWarps, in_row / blocks / kWordsInWarp),
          .num_blocks = blocks};
}

}  // namespace

RowTiling choose_row_tiling(Device device, const RowShape& shape) {
  const runtime::Attempt attempt = runtime::current_attempt(device);
  if (attempt.is_general) return {.block = 1024, .streams = true};
  const int most_blocks = device.compute_capability() == 90 ? kMaxClusterBlocks : 1;
  RowTiling tiling = shape.lies_crosswise               ? crosswise_tiling(shape, most_blocks, attempt.multiprocessors)
                     : device.compute_capability() == 0 ? cpu_tiling(shape)
                                                        : gpu_tiling(shape, most_blocks, attempt.multiprocessors);
  while (tiling.rows / 2 >= std::max<std::int64_t>(1, shape.most_rows)) tiling.rows /= 2;
  return tiling;
}

bool should_reload(Device device, std::int64_t width) {
  return device.compute_capability() == 90 && !runtime::current_attempt(device).is_general &&
         width > kMostReloadedInBlock / 2 && width <= std::int64_t{kMostReloadedInBlock} * kMaxClusterBlocks;
}

int blocks_that_fit(const RowTiling& tiling, int more) {
  if (tiling.streams || tiling.num_warps == 0) return 0;
  const int threads = kLanes * tiling.num_warps;
  const int words = tiling.rows * tiling.block / std::max(1, tiling.num_blocks);
  return kRegistersPerMultiprocessor / (words + more * threads);
}

int resident_programs(Device device, const RowTiling& tiling) {
  // A fixed number keeps the sums on a CPU the same for any number of threads.
  constexpr int kOnCpu = 64;
  const int resident_warps = tiling.streams || tiling.num_warps == 0 ? 16 : std::max(8, tiling.num_warps);
  if (device.compute_capability() == 0) return kOnCpu;
  const int blocks = std::max(1, tiling.num_blocks);
  // A cluster lies within one group of multiprocessors, so large ones leave some over.
  const int usable = runtime::current_attempt(device).multiprocessors * (blocks > 2 ? 7 : 8) / 8;
  return std::max(1, usable * resident_warps / std::max(kLeastWarps, tiling.num_warps) / blocks);
}

}  // namespace tw::ops
