// Intel's AMX: eight tile registers of 16 rows by 16 words, and an instruction that multiplies two into a third.
#pragma once

#include "cpu/micro_kernel.hpp"

namespace tw::cpu {

inline constexpr int kTileSide = 16;

/// Four tiles of sums leave two for a and two for b.
inline constexpr RegisterBlock kBlockOfTiles{2 * kTileSide, 2};

/// As `define_micro_kernel`. The rows, the columns and the depth are multiples of kTileSide, and a is contiguous along
/// k. `left` is the type of the elements in its words.
std::string define_tile_kernel(Kernel& kernel, const MicroKernel& shape, DType left);

/// For the start of the entry point, since another library may have shaped this thread's tiles otherwise.
void configure_tiles(Code& code);
/// For its end. A thread whose tiles are in use is slower to switch, and keeps its core out of deep sleep.
void release_tiles(Code& code);

}  // namespace tw::cpu
