// Comparisons of indices, in fewer instructions than an addition and a test for each element.
#include "cuda/lower/lowering.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using analysis::Poly;

/// Tiles of `coordinate + scalar` that equal a scalar do so at one coordinate, even where the sum wraps.
std::optional<Comparison::Match> find_match(analysis::IndexAnalysis& analysis, const Op& op) {
  if ((!op.is(Fn::Eq) && !op.is(Fn::Ne)) || size_of(op.operands[0]->type.dtype) < 4) return std::nullopt;
  const Poly difference = analysis.form(op.operands[0]) - analysis.form(op.operands[1]);
  for (const Poly& side : {difference, difference * -1}) {
    const Poly moving = side - side.uniform_part();
    const analysis::Atom* atom = moving.as_atom();
    if (atom != nullptr && atom->is_coordinate()) return Comparison::Match{atom->axes[0], side.uniform_part() * -1};
  }
  return std::nullopt;
}

/// The bits of a register's index that make no difference to the value.
Index find_idle_bits(analysis::IndexAnalysis& analysis, const Value* value, const Layout& layout) {
  constexpr int kLongestRun = 16;
  Index idle = 0;
  for (int axis = 0; axis < layout.space.rank(); ++axis) {
    const int held = 1 << std::countr_one(static_cast<Index>(layout.space.coordinate(layout.register_bits(), axis)));
    int run = std::min(held, kLongestRun);
    while (!analysis.is_constant(analysis.form(value), axis, run, nullptr)) run /= 2;
    idle |= layout.space.at(axis, run - 1);
  }
  return idle;
}

}  // namespace

Operand RoleLowering::compare_element(const Op& op, const Layout& layout, Index at) {
  const Value* value = op.result();
  const auto [entry, is_new] = comparisons_.try_emplace(value);
  Comparison& comparison = entry->second;
  if (is_new) {
    const analysis::MaskForm form = role.analysis.mask(value);
    if (!form.bounds.empty()) comparison.bound = form.bounds[0];
    comparison.match = find_match(role.analysis, op);
  }
  const auto [idle, is_new_layout] = comparison.idle_bits.try_emplace(layout.register_bits());
  if (is_new_layout) idle->second = find_idle_bits(role.analysis, value, layout);
  if ((at & idle->second) != 0) return element(value, layout, at & ~idle->second);

  // One subtraction for the tile leaves a comparison with a constant for each element.
  if (const std::optional<analysis::Bound>& bound = comparison.bound) {
    const Operand limit = clamped_limit(*bound, layout.shape()[bound->axis]);
    const Operand is_below = emitter.is_below(layout, bound->axis, at, limit);
    return bound->is_upper ? is_below : emitter.negation(is_below);
  }
  if (const std::optional<Comparison::Match>& match = comparison.match) {
    const DType type = op.operands[0]->type.dtype;
    const Operand first = emitter.cast(emitter.coordinate(layout, match->axis, 0), type);
    // The C++ compiler would turn a difference back into a sum for each element. A thread's bits and a register's are
    // disjoint.
    const Operand rest = emitter.apply(Fn::Xor, emitter.cast(evaluate(match->coordinate), type), first);
    return emitter.apply(op.attrs.fn, rest, layout.space.coordinate(at, match->axis));
  }
  return compute_element(op, layout, at);
}

}  // namespace tw::cuda
