#pragma once

#include "front/flow.hpp"

namespace tw::front {

/// One arm of `c ? a : b`: its code, built aside, and its value.
struct Alternative {
  Flow::Arm code;
  ir::Value* value = nullptr;
};

/// `condition ? yes : no` with the elements of `element`, to which both values can be cast; all three broadcast. An arm
/// has no effect and reads no memory where it is not chosen, be the bool `condition` a scalar or a tile.
ir::Value* choose(Emitter& emit, Flow& flow, ir::Value* condition, Alternative yes, Alternative no,
                  const ir::Type& element);

}  // namespace tw::front
