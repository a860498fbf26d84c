#pragma once

#include "cuda/lower/global_access.hpp"

namespace tw::cuda {

/// The words of a vector at any address: the two aligned ones that it lies in, shifted together. Neither is read unless
/// it holds a live element. There is no branch, so the assembler can start all of a kernel's loads before it needs one.
Operands load_shifted(Emitter& emitter, GlobalAccess& vectors, Index first, const Operands& fill, ir::CacheHint cache);

/// The same in half the instructions, but a vector that a bound cuts is all fill. The words may be assigned to.
Operands load_shifted_if_whole(Emitter& emitter, GlobalAccess& vectors, Index first, const Operands& fill,
                               ir::CacheHint cache);

/// All the vectors, likewise, for a fill of zero. They must have one skew, and the lanes of a warp had better too.
std::vector<Operands> load_shifted_alike(Emitter& emitter, GlobalAccess& vectors, int words, ir::CacheHint cache);

}  // namespace tw::cuda
