#pragma once

#include <string>
#include <vector>

#include "support/diagnostics.hpp"

namespace tw {

/// The schedule that rules of thumb choose, of which the other candidates are variations.
inline constexpr int kUsualSchedule = 1;
inline constexpr int kLastSchedule = 12;

/// The choices that shape generated code, on any target. Each belongs in the cache key.
struct CodegenOptions {
  int num_warps = 0;   ///< A hint, 1 to 32; 0 lets the compiler choose.
  int num_stages = 0;  ///< A hint; 0 lets the compiler choose.
  bool fuse_multiply_add = true;
  bool force_sm80_path = false;  ///< Uses cp.async and mma.sync even where Hopper's instructions exist.
  int num_blocks = 0;            ///< A hint, 1 to 8: the blocks that share a program. 0 lets the compiler choose.
  bool checked = false;          ///< The kernel goes through passes::check_accesses.
  bool cooperative = false;      ///< All programs of a launch run at once, so no block may take several in turn.
  int path_of_arch = 0;          ///< Uses only what that GPU has too, as 120 for sm_120. 0 for all that the target has.
  int schedule = 0;              ///< A hint: the number of a GPU's candidate schedule. 0 leaves it to the cost model.
  bool dependent_launch = false;  ///< A hint: its start overlaps the kernel before it, and its end the one after.
  /// The parameters that a dependent launch may read before it waits.
  std::vector<std::string> constant_tensors;
  int min_blocks = 0;  ///< A hint: the blocks that the registers of a multiprocessor should suffice for.
  /// A dependent launch lets the next kernel start before its own wait. That kernel may take all before this one for
  /// ended, so this is only for a kernel that follows another of the same operator.
  bool is_sequel = false;

  bool operator==(const CodegenOptions&) const = default;
};

/// What a line of a kernel became, and why nothing faster was possible, for the kernel's author.
struct Remark {
  Loc loc;
  std::string text;
};

using Remarks = std::vector<Remark>;

}  // namespace tw
