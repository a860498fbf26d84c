#pragma once

#include "target/options.hpp"
#include "tilewright/kernel.hpp"

namespace tw::ops {

/// One specialization of a kernel of kernels/. The files there may include each other by name.
struct LibraryKernel {
  std::string_view file;  ///< Such as "fill.tc".
  std::string_view name;
  Constants constants;
  /// Tile-C that the host made, such as an expression's functions. The file sees it as "generated.tc".
  std::string generated;
  int num_warps = 0;
  int num_stages = 0;
  bool fuse_multiply_add = true;
  int num_blocks = 0;
  /// The compiler is told nothing of the arguments but their attributes, so there is one variant.
  bool assumes_nothing = false;
  bool dependent_launch = false;
  std::vector<std::string> constant_tensors;
  int schedule = kUsualSchedule;  ///< The operators choose their tiles for a known one.
  int min_blocks = 0;
  /// It ends what the kernel before it began, so the kernel after it may start at once. It is a dependent launch.
  bool is_sequel = false;
};

/// Parsed on first use, and kept by the context.
Kernel library_kernel(const LibraryKernel& wanted);

}  // namespace tw::ops
