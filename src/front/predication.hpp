#pragma once

#include "front/emitter.hpp"

namespace tw::front {

/// Moves the operations of `arm` to the current position and masks their accesses, given that `result` is wanted only
/// where `condition` holds. The mask follows the elements back through broadcasts, transpositions and products, so
/// that `m ? (*p)[:, newaxis] : 0` reads the rows that have a true lane.
void inline_where(Emitter& emit, ir::Value* condition, ir::Block& arm, ir::Value* result);

}  // namespace tw::front
