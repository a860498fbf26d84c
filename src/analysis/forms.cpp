// Integer values as polynomials.
#include <algorithm>

#include "analysis/index_analysis.hpp"
#include "ir/flow.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

// Past these a value is left as an atom, so that repeated squaring cannot blow up.
constexpr int kMaxTerms = 48;
constexpr int kMaxDegree = 6;

bool is_index(const Value* value) { return !value->type.is_pointer() && is_integer(value->type.dtype); }

bool is_small(const Poly& poly) {
  const auto& terms = poly.terms();
  return count(terms) <= kMaxTerms &&
         std::all_of(terms.begin(), terms.end(), [](const Term& term) { return count(term.factors) <= kMaxDegree; });
}

/// Whether the form of `op` is made from the forms of its operands.
bool is_transparent(const Op* op) {
  if (op == nullptr || op->results.size() != 1) return false;
  if (is_shape_op(*op)) return true;
  if (!is_index(op->result())) return false;
  return op->is(Fn::Add) || op->is(Fn::Sub) || op->is(Fn::Mul) || op->is(Fn::Neg) || op->is(Fn::Shl) ||
         op->kind == OpKind::MultipleOf || (op->is(Fn::Cast) && is_index(op->operands[0]));
}

/// Whether a polynomial of coordinates alone stays within `type`.
bool fits(const Poly& poly, const Shape& shape, DType type) {
  const std::optional<Proviso> range = within(poly, shape, 0);
  if (!range) return false;
  const auto holds = [&](const Poly& end) {
    const std::optional<std::int64_t> value = end.as_constant();
    return value && canonical(type, static_cast<Bits>(*value)) == static_cast<Bits>(*value);
  };
  return holds(range->least) && holds(range->greatest);
}

}  // namespace

std::optional<Proviso> within(const Poly& poly, const Shape& shape, const Poly& limit) {
  Proviso range{poly.uniform_part(), poly.uniform_part(), limit};
  for (const Term& term : poly.terms()) {
    if (term.is_uniform()) continue;
    const bool is_modest = term.coefficient > -(std::int64_t{1} << 32) && term.coefficient < (std::int64_t{1} << 32);
    if (count(term.factors) != 1 || !term.factors[0].is_coordinate() || !is_modest) return std::nullopt;
    Poly& end = term.coefficient > 0 ? range.greatest : range.least;
    end = end + term.coefficient * (shape[term.factors[0].axes[0]] - 1);
  }
  return range;
}

bool add_proviso(std::vector<Proviso>& provisos, const Proviso& proviso) {
  const std::optional<std::int64_t> least = proviso.least.as_constant();
  const std::optional<std::int64_t> limit = proviso.limit.as_constant();
  const std::optional<std::int64_t> span = (proviso.greatest - proviso.least).as_constant();
  if ((least && *least < 0) || (limit && span && *span >= *limit)) return false;
  if (least && limit && span) return *least < *limit - *span;
  if (std::find(provisos.begin(), provisos.end(), proviso) == provisos.end()) provisos.push_back(proviso);
  return true;
}

Poly IndexAnalysis::form(const Value* value) {
  // Operands go first, from a list, because a chain of them can be longer than the call stack.
  std::vector<const Value*> pending = {value};
  while (!pending.empty()) {
    const Value* next = pending.back();
    const std::size_t before = pending.size();
    if (!forms_.contains(next) && is_transparent(next->def)) {
      for (const Value* operand : next->def->operands) {
        if (!forms_.contains(operand)) pending.push_back(operand);
      }
    }
    if (pending.size() > before) continue;
    pending.pop_back();
    if (forms_.contains(next)) continue;
    const Poly derived = derive_form(next);
    forms_.emplace(next, is_small(derived) ? derived : Poly(Atom::of(next)));
  }
  return forms_.at(value);
}

Poly IndexAnalysis::derive_form(const Value* value) {
  const Op* op = value->def;
  Poly opaque(Atom::of(value));
  if (op == nullptr) return opaque;
  if (op->kind == OpKind::Const && is_index(value)) return static_cast<std::int64_t>(op->attrs.bits);
  if (op->kind == OpKind::Iota) return value->type.shape[0] == 1 ? Poly() : Poly(Atom::coordinate(0));
  if (!is_transparent(op)) return opaque;

  Poly first = form(op->operands[0]);
  if (is_shape_op(*op)) {
    const std::optional<std::vector<int>> map = axis_map(*op);
    // An atom stays a tile even when it has one element, and a scalar's form must be uniform.
    return map && (first.is_uniform() || !value->type.is_scalar()) ? first.moved(*map) : opaque;
  }
  if (op->kind == OpKind::MultipleOf) {
    // Structure is worth more than the hint, unless there is none or the hint is news about a scalar.
    const auto& terms = first.terms();
    const auto divisor = static_cast<std::int64_t>(op->attrs.bits);
    const bool is_evident =
        std::all_of(terms.begin(), terms.end(), [&](const Term& term) { return term.coefficient % divisor == 0; });
    const Atom* atom = first.as_atom();
    const bool is_loaded =
        atom != nullptr && !atom->is_coordinate() && defined_by(atom->value, OpKind::Load) != nullptr;
    return !is_evident && (value->type.is_scalar() || is_loaded) ? opaque : first;
  }
  switch (op->attrs.fn) {
    case Fn::Add: return first + form(op->operands[1]);
    case Fn::Sub: return first - form(op->operands[1]);
    case Fn::Mul: return first * form(op->operands[1]);
    case Fn::Neg: return first * -1;
    case Fn::Shl: {
      const std::optional<Bits> shift = constant_bits(op->operands[1]);
      const bool is_product = shift && *shift < static_cast<Bits>(bits_of(value->type.dtype));
      return is_product ? first * static_cast<std::int64_t>(Bits{1} << *shift) : opaque;
    }
    default:
      return size_of(value->type.dtype) > size_of(op->operands[0]->type.dtype) ? exact_form(op->operands[0]) : first;
  }
}

Poly IndexAnalysis::exact_form(const Value* value) {
  const DType type = value->type.dtype;
  Poly poly = form(value);
  if (size_of(type) == 8 || fits(poly, value->type.shape, type)) return poly;
  if (const Atom* atom = poly.as_atom(); atom != nullptr && !atom->is_coordinate()) {
    const DType own = atom->value->type.dtype;
    if (own == type || (size_of(own) < size_of(type) && (is_signed(type) || is_unsigned(own)))) return poly;
  }
  return Poly(Atom::of(value).before_shape_ops());
}

std::optional<int> IndexAnalysis::parameter(const Atom& atom) const {
  if (atom.is_coordinate() || atom.value->owner != &function_.body()) return std::nullopt;
  return atom.value->position;
}

}  // namespace tw::analysis
