#pragma once

#include "tilewright/device.hpp"

namespace tw::ops {

/// What a tiling depends on.
struct RowShape {
  std::int64_t width = 0;       ///< With room for the skew.
  std::int64_t most_rows = 0;   ///< A tile of more would be partly idle in every program.
  bool lies_crosswise = false;  ///< Neighbours in memory belong to different rows.
  int element_bytes = 0;
  int words = 1;  ///< The 32-bit registers that the kernel holds for each element of its tile.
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

}  // namespace tw::ops
