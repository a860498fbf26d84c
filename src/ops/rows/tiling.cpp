#include "ops/rows/tiling.hpp"

#include <algorithm>

#include "support/bits.hpp"
#include "target/launch_plan.hpp"

namespace tw::ops {
namespace {

/// Words in a program's tiles: enough to outweigh its start, and what a block holds if another is to fit beside it.
constexpr int kUsualWords = 4096;
constexpr int kMostWordsInBlock = 16384;
constexpr int kLeastBlock = 4;

/// Powers of two, and for long rows the sizes halfway between. That keeps variants few and two thirds of a tile busy.
int block_for(std::int64_t width) {
  const int power = std::max(kLeastBlock, 1 << ceil_log2(width));
  return power > 1024 && width <= power / 4 * 3 ? power / 4 * 3 : power;
}

int power_above(int value) { return 1 << ceil_log2(value); }

/// A tile spans enough rows to use whole sectors and cache lines.
RowTiling crosswise_tiling(const RowShape& shape) {
  const int least_rows = 64 / shape.element_bytes;
  const int most_block = kMostWordsInBlock / power_above(shape.words) / least_rows;
  if (shape.width > most_block) return {.rows = 2 * least_rows, .block = most_block / 4, .streams = true};
  const int block = block_for(shape.width);
  return {.rows = std::max(least_rows, kUsualWords / power_above(shape.words * block)), .block = block};
}

/// A row stays in the second-level cache between passes, and a tile that is larger than its row costs little.
RowTiling cpu_tiling(const RowShape& shape) {
  constexpr int kMostBlock = 16384;
  if (shape.width > kMostBlock) return {.block = kUsualWords, .streams = true};
  const int block = std::max(16, 1 << ceil_log2(shape.width));
  return {.rows = std::max(1, 512 / block), .block = block};
}

RowTiling gpu_tiling(Device device, const RowShape& shape) {
  const int words = power_above(shape.words);
  const int most_blocks = device.compute_capability() == 90 ? kMaxClusterBlocks : 1;
  if (shape.width * words > std::int64_t{2} * kMostWordsInBlock * most_blocks)
    return {.block = kMostWordsInBlock / 2 / words, .streams = true, .num_warps = 8};
  const int block = block_for(shape.width);
  const int rows = std::max(1, kUsualWords / power_above(words * block));
  const int blocks = std::min(most_blocks, power_above(ceil_div(words * block, kMostWordsInBlock)));
  const int warps = std::max(4, power_above(words * block / blocks) / (32 * 64));
  return {.rows = rows, .block = block, .num_warps = warps, .num_blocks = blocks};
}

}  // namespace

RowTiling choose_row_tiling(Device device, const RowShape& shape) {
  RowTiling tiling = shape.lies_crosswise               ? crosswise_tiling(shape)
                     : device.compute_capability() == 0 ? cpu_tiling(shape)
                                                        : gpu_tiling(device, shape);
  while (tiling.rows / 2 >= std::max<std::int64_t>(1, shape.most_rows)) tiling.rows /= 2;
  return tiling;
}

}  // namespace tw::ops
