#pragma once

#include "analysis/poly.hpp"
#include "ir/builder.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {

using Steps = std::vector<const ir::Op*>;
using AtHand = std::function<bool(const ir::Value*)>;

/// Adds, in order, what must be computed early to have the values. False if that takes more than a little arithmetic on
/// what is at hand.
bool list_steps(const ir::Values& values, const AtHand& is_at_hand, Steps& steps, int depth = 0);

/// Builds a uniform polynomial as an i64. `mapped` gives what stands for each of its scalars.
ir::Value* build_sum(ir::Builder& builder, const analysis::Poly& poly,
                     const std::function<ir::Value*(const ir::Value*)>& mapped);

}  // namespace tw::cuda
