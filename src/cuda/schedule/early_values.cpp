#include "cuda/schedule/early_values.hpp"

#include <algorithm>

namespace tw::cuda {

bool list_steps(const ir::Values& values, const AtHand& is_at_hand, Steps& steps, int depth) {
  constexpr int kMostSteps = 128;
  return std::ranges::all_of(values, [&](const ir::Value* value) {
    const ir::Op* op = value->def;
    if (is_at_hand(value) || std::ranges::find(steps, op) != steps.end()) return true;
    if (op == nullptr || !is_formula_step(*op) || count(steps) + depth > kMostSteps) return false;
    const bool can = list_steps(op->operands, is_at_hand, steps, depth + 1);
    steps.push_back(op);
    return can;
  });
}

}  // namespace tw::cuda
