// Comparisons and divisions of indices, in fewer instructions than it takes to work out each element on its own.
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

/// The bits of a register's index that lie within the longest runs of which `holds` is true, along any axis.
Index find_runs(const Layout& layout, const std::function<bool(int axis, int length)>& holds) {
  constexpr int kLongestRun = 16;
  Index bits = 0;
  for (int axis = 0; axis < layout.space.rank(); ++axis) {
    const int held = 1 << std::countr_one(static_cast<Index>(layout.space.coordinate(layout.register_bits(), axis)));
    int run = std::min(held, kLongestRun);
    while (!holds(axis, run)) run /= 2;
    bits |= layout.space.at(axis, run - 1);
  }
  return bits;
}

}  // namespace

const RegisterRuns& RoleLowering::runs_of(const Value* value, const Layout& layout) {
  const auto [entry, is_new] = runs_.try_emplace({value, layout.register_bits()});
  if (!is_new) return entry->second;
  const Poly form = role.analysis.form(value);
  entry->second.constant =
      find_runs(layout, [&](int axis, int run) { return role.analysis.is_constant(form, axis, run, nullptr); });
  if (value->def->is(Fn::Rem)) {
    entry->second.counting =
        find_runs(layout, [&](int axis, int run) { return role.analysis.is_contiguous(form, axis, run, nullptr); });
  }
  return entry->second;
}

Operand RoleLowering::divide_element(const Op& op, const Layout& layout, Index at) {
  const RegisterRuns runs = runs_of(op.result(), layout);
  if ((at & runs.constant) != 0) return formula_element(op.result(), layout, at & ~runs.constant);
  for (int axis = 0; axis < layout.space.rank(); ++axis) {
    const Index step = at & runs.counting & layout.space.mask(axis);
    if (step != 0)
      return emitter.apply(Fn::Add, formula_element(op.result(), layout, at & ~step),
                           layout.space.coordinate(step, axis));
  }
  return compute_element(op, layout, at);
}

Operand RoleLowering::compare_element(const Op& op, const Layout& layout, Index at) {
  const Value* value = op.result();
  const auto [entry, is_new] = comparisons_.try_emplace(value);
  Comparison& comparison = entry->second;
  if (is_new) {
    const analysis::MaskForm form = role.analysis.mask(value);
    if (!form.bounds.empty()) comparison.bound = form.bounds[0];
    comparison.match = find_match(role.analysis, op);
  }
  if (const Index idle = runs_of(value, layout).constant; (at & idle) != 0)
    return formula_element(value, layout, at & ~idle);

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
