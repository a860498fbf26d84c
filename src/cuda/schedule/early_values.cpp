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

ir::Value* build_sum(ir::Builder& builder, const analysis::Poly& poly,
                     const std::function<ir::Value*(const ir::Value*)>& mapped) {
  ir::Value* sum = builder.integer({i64}, 0);
  for (const analysis::Term& term : poly.terms()) {
    ir::Value* product = builder.integer({i64}, term.coefficient);
    for (const analysis::Atom& atom : term.factors)
      product = builder.apply(ir::Fn::Mul, {product, builder.cast(mapped(atom.value), i64)});
    sum = builder.apply(ir::Fn::Add, {sum, product});
  }
  return sum;
}

}  // namespace tw::cuda
