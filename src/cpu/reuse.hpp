// Two long rows no longer fit the first cache, so a tile is written over the one that it is made from where it can be.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// Where the nest of `root` is to keep `tile`: over a tile that nothing reads afterwards, or else in its own home.
Buffer home_to_keep(Kernel& kernel, const ir::Value* tile, const ir::Op& root);

}  // namespace tw::cpu
