#pragma once

#include "ir/flow.hpp"

namespace tw::cuda {

using Steps = std::vector<const ir::Op*>;
using AtHand = std::function<bool(const ir::Value*)>;

/// Adds, in order, what must be computed early to have the values. False if that takes more than a little arithmetic on
/// what is at hand.
bool list_steps(const ir::Values& values, const AtHand& is_at_hand, Steps& steps, int depth = 0);

}  // namespace tw::cuda
