// The sizes and habits of a kernel that its schedule is chosen by.
#pragma once

#include "cuda/target.hpp"
#include "ir/ir.hpp"

namespace tw::cuda {

/// Sums that take half of the registers of one warpgroup, and of two.
inline constexpr int kMediumSums = 64 * 128;
inline constexpr int kLargeSums = 128 * 128;

struct Census {
  int largest_tile = 1;
  int longest_side = 1;
  int sums = 0;          ///< The most words in a dot's result.
  int shorter_side = 0;  ///< The longest such side of a dot's result.
  int wgmma_rows = 0;
  int operand_bytes = 0;  ///< The most that one dot multiplies.
  int depth_bytes = 0;    ///< The most along k.
  int work = 0;           ///< The most sums times bytes of k.
  bool reduces = false;
  bool adds_in_registers = false;  ///< A dot's products pass through registers of their own on the way to its sums.
  bool rows_stay_in_warps = false;
  bool chains_dots = false;
  bool computes_operands = false;        ///< Some operand of a dot is more than a load.
  bool adds_atomically_in_loop = false;  ///< Beside a dot.
  bool is_recurrent = false;             ///< A loop multiplies the sums of its earlier iteration.
  /// It has PTX of its own with effects, which may count the block's threads, as a bar.sync does.
  bool knows_its_threads = false;
};

/// The elements of the results of all dots in an iteration.
int sums_in(const ir::Op& loop);

Census take_census(const ir::Function& function, const Target& target);

}  // namespace tw::cuda
