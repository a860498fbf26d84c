#pragma once

#include "cuda/lower/emitter.hpp"

namespace tw::cuda {

/// The same tile in another layout: by choosing among a thread's own registers, by shuffles, or through shared memory.
Tile exchange(Emitter& emitter, const Tile& from, const Layout& to);

/// The same by shuffles, however many it takes. Each warp must hold all that it will hold in `to`.
Tile shuffle(Emitter& emitter, const Tile& from, const Layout& to);

/// The tile as the first copy of each element has it.
Tile agree(Emitter& emitter, const Tile& tile);

}  // namespace tw::cuda
