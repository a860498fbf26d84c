// A mask on a dot's sums, such as a causal one, costs several instructions an element, yet cuts few of a loop's tiles.
// So a test on scalars first asks whether it cuts this one.
#include "cuda/lower/lowering.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using analysis::Poly;
using analysis::Proviso;

constexpr int kMaxMaskDepth = 6;
constexpr std::int64_t kNoLimit = std::int64_t{1} << 62;
/// Below this many elements in a thread, the test costs as much as it saves.
constexpr int kLeastElements = 16;

/// The integers of `value` as a polynomial of its coordinates, provided that what is appended holds.
std::optional<Poly> unwrapped(analysis::IndexAnalysis& analysis, const Value* value, bool is_exact,
                              std::vector<Proviso>& provisos) {
  const DType type = value->type.dtype;
  const Poly exact = analysis.exact_form(value);
  if ((is_exact || size_of(type) < 8) && analysis::within(exact, value->type.shape, kNoLimit)) return exact;
  const std::int64_t values = std::int64_t{1} << std::min(bits_of(type), 60);
  const Poly form = analysis.form(value);
  const auto fits = analysis::within(form + (is_signed(type) ? values / 2 : 0), value->type.shape, values);
  return fits && analysis::add_proviso(provisos, *fits) ? std::optional(form) : std::nullopt;
}

Operand compares_so_everywhere(RoleLowering& lowering, const Op& test, bool truth) {
  const Fn fn = test.attrs.fn;
  if ((fn != Fn::Lt && fn != Fn::Le && fn != Fn::Gt && fn != Fn::Ge) || !is_integer(test.operands[0]->type.storage())) {
    return kFalse;
  }
  std::vector<Proviso> provisos;
  const std::optional<Poly> left = unwrapped(lowering.role.analysis, test.operands[0], test.attrs.exact, provisos);
  const std::optional<Poly> right = unwrapped(lowering.role.analysis, test.operands[1], test.attrs.exact, provisos);
  if (!left || !right) return kFalse;
  // The comparison is slack >= 0.
  Poly slack =
      (fn == Fn::Lt || fn == Fn::Le ? *right - *left : *left - *right) - (fn == Fn::Lt || fn == Fn::Gt ? 1 : 0);
  if (!truth) slack = slack * -1 - 1;
  const std::optional<Proviso> range = analysis::within(slack, test.result()->type.shape, kNoLimit);
  if (!range) return kFalse;
  return lowering.emitter.both(lowering.holds(provisos),
                               lowering.emitter.apply(Fn::Ge, lowering.evaluate(range->least), 0));
}

/// A scalar that is true only if every element of `mask` is `truth`.
Operand is_everywhere(RoleLowering& lowering, const Value* mask, bool truth, int depth) {
  Emitter& emitter = lowering.emitter;
  while (!mask->type.is_scalar() && mask->def != nullptr && is_shape_op(*mask->def)) mask = mask->def->operands[0];
  if (mask->type.is_scalar()) return truth ? lowering.scalar(mask) : emitter.negation(lowering.scalar(mask));
  const Op* op = defined_by(mask, OpKind::Elementwise);
  if (op == nullptr || depth == 0) return kFalse;
  if (op->is(Fn::Not)) return is_everywhere(lowering, op->operands[0], !truth, depth - 1);
  if (!op->is(Fn::And) && !op->is(Fn::Or)) return compares_so_everywhere(lowering, *op, truth);
  const Operand left = is_everywhere(lowering, op->operands[0], truth, depth - 1);
  const Operand right = is_everywhere(lowering, op->operands[1], truth, depth - 1);
  return op->is(Fn::And) == truth ? emitter.both(left, right) : emitter.either(left, right);
}

}  // namespace

bool try_masking_sums(RoleLowering& lowering, const Op& op) {
  if (!op.is(Fn::Select)) return false;
  const std::vector<bool>& from_dot = lowering.role.from_dot;
  const bool keeps_where = from_dot[op.operands[1]->id];
  const Value* sums = op.operands[keeps_where ? 1 : 2];
  const Value* filler = op.operands[keeps_where ? 2 : 1];
  const Layout layout = lowering.layout_of(op.result());
  // Nothing in the branch may need a load or a conversion of its own.
  const bool suits = from_dot[sums->id] && lowering.is_formula(filler) && lowering.is_formula(op.operands[0]) &&
                     count(layout.registers()) >= kLeastElements;
  const Operand is_uncut = suits ? is_everywhere(lowering, op.operands[0], keeps_where, kMaxMaskDepth) : kFalse;
  if (is_uncut == kFalse) return false;

  Emitter& emitter = lowering.emitter;
  const Tile uncut = lowering.tile(sums, layout);
  const Tile result(layout, uncut.type(), [&](Index at) { return emitter.variable(uncut[at]); });
  emitter.branch(emitter.negation(is_uncut), [&] {
    for (const Index at : layout.registers()) {
      const Operand mask = lowering.element(op.operands[0], layout, at);
      const Operand other = lowering.element(filler, layout, at);
      emitter.assign(result[at],
                     keeps_where ? emitter.select(mask, uncut[at], other) : emitter.select(mask, other, uncut[at]));
    }
  });
  lowering.remark("mask: skipped in tiles that it does not cut");
  lowering.define(op.result(), result);
  return true;
}

}  // namespace tw::cuda
