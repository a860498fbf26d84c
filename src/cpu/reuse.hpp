// Two long rows no longer fit the first cache, so a tile is written over the one that it is made from where it can be.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// Where the nest of `root` is to keep `tile`: over a tile that nothing reads afterwards, or else in its own home.
Buffer home_to_keep(Kernel& kernel, const ir::Value* tile, const ir::Op& root);

/// Whether `next` may be written over `carried`, because nothing else reads that and each element follows from its own.
bool can_replace(const Kernel& kernel, const ir::Value* carried, const ir::Value* next);

}  // namespace tw::cpu
