#pragma once

#include "tilewright/device.hpp"
#include "tilewright/dtype.hpp"

namespace tw::ops {

/// What a kernel keeps while it works on a row.
enum class RowMemory : std::uint8_t {
  Nothing,  ///< It makes one pass, so streaming costs no second read.
  OneTile,
  TwoTiles,
  ColumnSums,      ///< Two tiles, and up to two more that it sums over many rows.
  SomeColumnSums,  ///< The same for one piece of the rows, which is a program's own.
  OneColumnSum,    ///< Only such a tile of sums. It loads a row twice, the second time from L1.
};

/// What a tiling depends on.
struct RowShape {
  std::int64_t width = 0;       ///< With room for the skew.
  std::int64_t rows = 0;        ///< In all.
  std::int64_t most_rows = 0;   ///< A tile of more would be partly idle in every program.
  bool lies_crosswise = false;  ///< Neighbours in memory belong to different rows.
  bool is_skewed = false;
  int element_bytes = 0;
  DType real = f32;
  RowMemory memory = RowMemory::OneTile;
};

/// The constants of kernels/rows.tc, and the hints that go with them.
struct RowTiling {
  int rows = 1;
  int block = 1;
  bool streams = false;
  int num_warps = 0;
  int num_blocks = 0;
};

RowTiling choose_row_tiling(Device device, const RowShape& shape);

/// Whether a kernel that can do with RowMemory::OneColumnSum is faster so, if its rows are aligned and of 16 bits.
bool should_reload(Device device, std::int64_t width);

/// How many blocks fit a multiprocessor if each thread has its part of one tile of f32 and `more` registers. 0 for any
/// number.
int blocks_that_fit(const RowTiling& tiling, int more);

/// How many programs with column sums a device runs at once, or a few less.
int resident_programs(Device device, const RowTiling& tiling);

}  // namespace tw::ops
