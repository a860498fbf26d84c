#include "ops/gemm/gpu_tiles.hpp"

#include "ops/gemm/planner.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

using Tiles = std::vector<GemmTile>;

void add(Tiles& tiles, std::initializer_list<GemmTile> more) { tiles.insert(tiles.end(), more); }

/// With the depths for 16-bit operands. With the kernels that repack and that end a split, a sweep of m compiles 24.
Tiles hopper_tiles(const GemmProblem& problem, bool is_tuning) {
  Tiles tiles = {{16, 64, 256},  {32, 64, 128},  {32, 128, 128}, {64, 16, 256}, {64, 64, 128},  {64, 128, 64},
                 {64, 256, 64},  {128, 48, 64},  {128, 64, 128}, {128, 96, 64}, {128, 128, 64}, {128, 160, 64},
                 {128, 192, 64}, {128, 208, 64}, {128, 224, 64}, {128, 256, 64}};
  if (is_tuning)
    add(tiles, {{16, 64, 128}, {64, 32, 128}, {128, 80, 64}, {128, 112, 64}, {128, 144, 64}, {128, 176, 64}});
  // These need one sum that stays in flight, and TMA for both operands.
  if (is_fp8(problem.a.multiplied_as) || problem.epilogue.is_gated || problem.a_rows || problem.arrays) return tiles;
  add(tiles, {{96, 128, 64}, {112, 128, 64}, {128, 128, 64, kWarpsOfCrew}, {256, 144, 64}});
  if (is_tuning)
    add(tiles, {{48, 128, 128},
                {144, 128, 64},
                {192, 128, 64},
                {256, 112, 64},
                {256, 128, 64},
                {256, 160, 64},
                {256, 176, 64}});
  return tiles;
}

Tiles tensor_core_tiles(const GemmProblem& problem, bool is_tuning) {
  Tiles tiles = is_for_hopper(problem)
                    ? hopper_tiles(problem, is_tuning)
                    : Tiles{{16, 64, 128}, {32, 64, 128}, {64, 64, 64}, {64, 128, 64}, {128, 128, 64, 4, 3}};
  // The others have too little shared memory for it.
  if (problem.device.compute_capability() == 80) add(tiles, {{128, 256, 64, 8, 3}});
  for (GemmTile& tile : tiles) {
    // The depth decides where slices of k end, and where the sums of fp8 are rounded.
    if (problem.is_row_invariant) tile.k = 64;
    tile.k = tile.k * 2 / size_of(problem.a.multiplied_as);
  }
  return tiles;
}

Tiles weight_tiles(const GemmProblem& problem, bool is_tuning) {
  if (multiplier_of(problem) != Multiplier::TensorCores || problem.allows_tf32) return {{16, 64, 128}};
  if (problem.is_row_invariant || !is_for_hopper(problem))
    return {{16, 64, 128}, {32, 128, 128}, {64, 128, 128}, {128, 128, 128}};
  // Each half of a gated tile needs the 64 columns of a wgmma.
  if (problem.epilogue.is_gated) return {{16, 128, 256}, {32, 128, 128}, {64, 256, 128}, {128, 256, 64}};
  const int deep = problem.b.packing == GemmPacking::Nibbles ? 256 : 128;
  Tiles tiles = {
      {16, 64, problem.packed ? 256 : deep}, {32, 64, deep}, {64, 128, deep}, {128, 128, 128}, {256, 128, 64}};
  if (problem.packed) add(tiles, {{64, 64, deep}});
  if (is_tuning && problem.packed)
    add(tiles, {{16, 64, 128}, {16, 128, 128}, {16, 128, 256}, {32, 128, deep}, {256, 128, 128}});
  return tiles;
}

/// A step's product needs registers beside the sums.
Tiles block_scaled_tiles(const GemmProblem& problem) {
  const int narrow = 64 * problem.halves();
  return {{16, narrow, 128}, {32, narrow, 128}, {64, 64, 128}, {64, 128, 128}, {128, 128, 128}, {128, 256, 128}};
}

}  // namespace

Multiplier multiplier_of(const GemmProblem& problem) {
  const DType type = problem.a.multiplied_as;
  if (type == f64) return Multiplier::Doubles;
  return is_narrow_float(type) || size_of(type) == 1 || problem.allows_tf32 ? Multiplier::TensorCores
                                                                            : Multiplier::Scalar;
}

Tiles gpu_tiles(const GemmProblem& problem, bool unpacks_in_loop, bool is_tuning) {
  if (unpacks_in_loop) return weight_tiles(problem, is_tuning);
  if (problem.block_scales) return block_scaled_tiles(problem);
  const Multiplier multiplier = multiplier_of(problem);
  if (problem.epilogue.sum_type == i64 || problem.epilogue.sum_type == u64) {
    // Such sums leave registers for no larger tile.
    const int depth = multiplier == Multiplier::TensorCores ? 128 : 16;
    return {{16, 64, depth}, {32, 32, depth}, {64, 64, depth, 8}};
  }
  if (multiplier == Multiplier::TensorCores) {
    Tiles tiles = tensor_core_tiles(problem, is_tuning);
    // Each half of a gated tile needs the 64 columns of a wgmma.
    for (GemmTile& tile : tiles) {
      if (problem.epilogue.is_gated && tile.m <= 64 && tile.n < 128)
        tile = {tile.m, 128, problem.is_row_invariant ? tile.k : tile.k / 2};
    }
    // With few rows, weights are better unpacked in the loop.
    if (problem.can_unpack_in_loop())
      std::erase_if(tiles, [](const GemmTile& tile) { return tile.m * tile.n < 128 * 192 && tile.n != 128; });
    return tiles;
  }
  if (size_of(problem.a.multiplied_as) == 8) return {{16, 64, 16}, {32, 32, 16}, {64, 64, 16}, {128, 128, 16}};
  Tiles tiles = {{16, 64, 32}, {32, 64, 32}, {64, 64, 32}, {128, 128, 32}};
  if (is_for_hopper(problem)) add(tiles, {{128, 256, 32}});
  return tiles;
}

}  // namespace tw::ops
