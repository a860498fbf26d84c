// Pointer tiles as a base and an offset, and masks as bounds.
#include <algorithm>

#include "analysis/index_analysis.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

constexpr int kMaxDepth = 8;
constexpr int kMaxSteps = 128;
constexpr int kMaxOffsetTerms = 64;
/// Exact offsets and their bounds are smaller than this.
constexpr std::int64_t kHuge = std::int64_t{1} << 61;

/// An operand of the elementwise operation that defines `atom`, in the same frame.
Atom operand_of(const Atom& atom, int index) {
  return Atom{atom.value->def->operands[index], atom.axes}.before_shape_ops();
}

bool has_huge_coefficient(const Poly& poly) {
  return std::any_of(poly.terms().begin(), poly.terms().end(),
                     [](const Term& term) { return term.coefficient >= kHuge || term.coefficient <= -kHuge; });
}

/// What is left of the proviso that `index` lies in [0, limit), where the mask may see to its upper end.
Proviso under_mask(const Proviso& proviso, const Poly& index, const MaskForm& mask) {
  const bool is_bounded = std::ranges::any_of(mask.bounds, [&](const Bound& bound) {
    return bound.is_upper && bound.limit == proviso.limit - proviso.least &&
           index == proviso.least + Poly(Atom::coordinate(bound.axis));
  });
  return is_bounded ? Proviso{proviso.least, 0, kHuge} : proviso;
}

}  // namespace

std::optional<Bound> IndexAnalysis::as_bound(const Op& comparison, bool negated) {
  const Fn fn = comparison.attrs.fn;
  const DType type = comparison.operands[0]->type.dtype;
  if (fn != Fn::Lt && fn != Fn::Le && fn != Fn::Gt && fn != Fn::Ge) return std::nullopt;
  // Terms move across the comparison, which is sound only if nothing wraps.
  if (!is_integer(type) || (size_of(type) == 8 && !comparison.attrs.exact)) return std::nullopt;
  const Poly difference = exact_form(comparison.operands[0]) - exact_form(comparison.operands[1]);
  Poly negative = fn == Fn::Lt || fn == Fn::Le ? difference : difference * -1;
  if (fn == Fn::Le || fn == Fn::Ge) negative = negative - 1;
  if (negated) negative = negative * -1 - 1;
  if (has_huge_coefficient(negative)) return std::nullopt;

  const Poly uniform = negative.uniform_part();
  for (int axis = 0; axis < comparison.result()->type.rank(); ++axis) {
    const Poly coordinate(Atom::coordinate(axis));
    if (negative == uniform + coordinate) return Bound{axis, true, uniform * -1};
    if (negative == uniform - coordinate) return Bound{axis, false, uniform + 1};
  }
  return std::nullopt;
}

MaskForm IndexAnalysis::mask(const Value* mask) {
  int steps = kMaxSteps;
  MaskForm result;
  add_conjunct(Atom::of(mask).before_shape_ops(), result, steps);
  return result;
}

void IndexAnalysis::add_conjunct(const Atom& atom, MaskForm& form, int& steps) {
  if (constant_bits(atom.value) == Bits{1}) return;
  const bool may_split = !atom.is_scalar() && --steps > 0;
  if (may_split && defined_by(atom.value, Fn::And) != nullptr) {
    for (int side = 0; side < 2; ++side) add_conjunct(operand_of(atom, side), form, steps);
    return;
  }
  for (int side = 0; side < 2 && may_split && defined_by(atom.value, Fn::Or) != nullptr; ++side) {
    // A scalar that waives bounds moves them out of reach.
    const Atom waiver = operand_of(atom, side);
    MaskForm waived;
    if (waiver.is_scalar()) add_conjunct(operand_of(atom, 1 - side), waived, steps);
    const auto is_near = [](const Bound& bound) { return !has_huge_coefficient(bound.limit); };
    if (!waiver.is_scalar() || !waived.others.empty() ||
        !std::all_of(waived.bounds.begin(), waived.bounds.end(), is_near))
      continue;
    for (Bound& bound : waived.bounds) {
      bound.limit = bound.limit + Poly(waiver) * (bound.is_upper ? kHuge : -kHuge);
      form.bounds.push_back(std::move(bound));
    }
    return;
  }
  const bool negated = defined_by(atom.value, Fn::Not) != nullptr;
  const Atom test = negated ? operand_of(atom, 0) : atom;
  const Op* comparison = defined_by(test.value, OpKind::Elementwise);
  if (std::optional<Bound> bound = comparison != nullptr ? as_bound(*comparison, negated) : std::nullopt) {
    bound->axis = test.axes[bound->axis];
    form.bounds.push_back(std::move(*bound));
  } else {
    form.others.push_back(atom);
  }
}

Access IndexAnalysis::split_pointer(const Value* pointer) {
  std::vector<const Value*> sums;
  const Atom whole = Atom::of(pointer).before_shape_ops();
  for (const Value* at = whole.value; defined_by(at, Fn::AddPtr) != nullptr && !pointers_.contains(at);) {
    sums.push_back(at);
    at = operand_of(Atom::of(at), 0).value;
  }
  const auto split = [&](const Atom& atom) -> Access {
    const auto known = pointers_.find(atom.value);
    if (known == pointers_.end()) return {atom};
    return {known->second.base.moved(atom.axes), known->second.offset.moved(atom.axes)};
  };
  for (auto sum = sums.rbegin(); sum != sums.rend(); ++sum) {
    const Atom own = Atom::of(*sum);
    Access parts = split(operand_of(own, 0));
    parts.offset = parts.offset + exact_form((*sum)->def->operands[1]).moved(own.axes);
    // Pointers that each add a new unknown to the last would otherwise cost the square of their number.
    pointers_.emplace(*sum, count(parts.offset.terms()) > kMaxOffsetTerms ? Access{own} : std::move(parts));
  }
  return split(whole);
}

Access IndexAnalysis::access(const Value* pointer, const Value* mask, Reach reach) {
  Access result = split_pointer(pointer);
  result.mask = this->mask(mask);
  if (reach == Reach::Interior) {
    result.offset = result.offset.substitute([&](const Atom& atom) {
      std::vector<Proviso> own;
      Poly inner = interior_form(Poly(atom), own, 0);
      for (const Proviso& proviso : own) add_proviso(result.provisos, under_mask(proviso, inner, result.mask));
      return inner;
    });
  }
  result.offset = with_unit_strides(result.offset);
  return result;
}

Poly IndexAnalysis::with_unit_strides(const Poly& offset) {
  // Only a parameter that alone scales an index can be a stride; a size that is 1 is not worth a variant.
  std::vector<Atom> ones;
  for (const Term& term : offset.terms()) {
    if (count(term.factors) != 2 || term.is_uniform() || term.coefficient != 1) continue;
    const std::optional<int> param = parameter(term.factors[0]);
    if (param && facts_.ask(*param, kIsOne)) ones.push_back(term.factors[0]);
  }
  return offset.substitute(
      [&](const Atom& atom) { return std::find(ones.begin(), ones.end(), atom) != ones.end() ? Poly(1) : Poly(atom); });
}

Poly IndexAnalysis::interior_form(const Poly& poly, std::vector<Proviso>& provisos, int depth) {
  if (depth > kMaxDepth) return poly;
  return poly.substitute([&](const Atom& atom) {
    if (atom.is_coordinate() || atom.is_scalar()) return Poly(atom);
    std::vector<Proviso> extended = provisos;
    const std::optional<Poly> inner = interior_form(atom.value, extended, depth + 1);
    if (!inner) return Poly(atom);
    provisos = std::move(extended);
    return inner->moved(atom.axes);
  });
}

std::optional<Poly> IndexAnalysis::interior_form(const Value* value, std::vector<Proviso>& provisos, int depth) {
  // `index` is itself as long as index + shift lies in [0, limit).
  const auto provided = [&](const Value* index, const Poly& limit, std::int64_t shift = 0) -> std::optional<Poly> {
    if (!limit.is_uniform()) return std::nullopt;
    const Poly inner = interior_form(form(index), provisos, depth);
    const std::optional<Proviso> proviso = within(inner + shift, index->type.shape, limit);
    return proviso && add_proviso(provisos, *proviso) ? std::optional(inner) : std::nullopt;
  };
  const Op* op = defined_by(value, OpKind::Elementwise);
  const DType type = value->type.dtype;
  if (form(value) != Poly(Atom::of(value))) {
    if (size_of(type) == 8) return std::nullopt;
    const std::int64_t values = std::int64_t{1} << bits_of(type);
    return provided(value, values, is_signed(type) ? values / 2 : 0);
  }
  if (op == nullptr) return std::nullopt;
  if (op->is(Fn::Rem)) return provided(op->operands[0], exact_form(op->operands[1]));
  if (op->is(Fn::Min)) {
    const int bound = exact_form(op->operands[0]).is_uniform() ? 0 : 1;
    return provided(op->operands[1 - bound], exact_form(op->operands[bound]) + 1);
  }
  const Op* test = op->is(Fn::Select) ? defined_by(op->operands[0], Fn::Lt) : nullptr;
  const bool tests_index = test != nullptr && test->operands[0]->type == value->type;
  if (tests_index && form(test->operands[0]) == form(op->operands[1])) {
    return provided(op->operands[1], exact_form(test->operands[1]));
  }
  return std::nullopt;
}

}  // namespace tw::analysis
