#include "analysis/poly.hpp"

#include <algorithm>

#include "ir/flow.hpp"

namespace tw::analysis {
namespace {

std::int64_t wrapping_sum(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<Bits>(a) + static_cast<Bits>(b));
}

std::int64_t wrapping_product(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<Bits>(a) * static_cast<Bits>(b));
}

std::string to_string(const Atom& atom) {
  if (atom.is_coordinate()) return fmt::format("i{}", atom.axes[0]);
  return fmt::format("v{}{}", atom.value->id, atom.is_scalar() ? "" : ir::to_string(atom.axes));
}

}  // namespace

Atom Atom::of(const ir::Value* value) {
  Atom atom{value, {}};
  for (int axis = 0; axis < value->type.rank(); ++axis) atom.axes.push_back(value->type.shape[axis] == 1 ? -1 : axis);
  return atom;
}

Atom Atom::moved(const std::vector<int>& map) const {
  Atom atom = *this;
  for (int& axis : atom.axes) axis = axis < 0 ? axis : map[axis];
  return atom;
}

Atom Atom::before_shape_ops() const {
  Atom atom = *this;
  while (!atom.is_scalar() && atom.value->def != nullptr && ir::is_shape_op(*atom.value->def)) {
    const std::optional<std::vector<int>> map = ir::axis_map(*atom.value->def);
    if (!map) break;
    atom = of(atom.value->def->operands[0]).moved(*map).moved(atom.axes);
  }
  return atom;
}

int Atom::own_axis(int axis) const {
  const auto found = std::find(axes.begin(), axes.end(), axis);
  return found == axes.end() || axis < 0 ? -1 : static_cast<int>(found - axes.begin());
}

bool Atom::varies_along(int axis) const { return own_axis(axis) >= 0; }

std::strong_ordering Atom::operator<=>(const Atom& other) const {
  if (is_scalar() != other.is_scalar()) return other.is_scalar() <=> is_scalar();
  const auto rank = [](const Atom& atom) { return atom.is_coordinate() ? -1 : atom.value->id; };
  return value != other.value ? rank(*this) <=> rank(other) : axes <=> other.axes;
}

bool Term::is_uniform() const { return factors.empty() || factors.back().is_scalar(); }

bool Term::varies_along(int axis) const {
  return std::any_of(factors.begin(), factors.end(), [&](const Atom& atom) { return atom.varies_along(axis); });
}

Poly::Poly(std::int64_t constant) {
  if (constant != 0) terms_.push_back({constant, {}});
}

Poly::Poly(Atom atom) { terms_.push_back({1, {std::move(atom)}}); }

Poly::Poly(std::vector<Term> terms) {
  for (Term& term : terms) std::sort(term.factors.begin(), term.factors.end());
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return a.factors < b.factors; });
  for (Term& term : terms) {
    if (!terms_.empty() && terms_.back().factors == term.factors) {
      terms_.back().coefficient = wrapping_sum(terms_.back().coefficient, term.coefficient);
    } else {
      terms_.push_back(std::move(term));
    }
  }
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
}

std::optional<std::int64_t> Poly::as_constant() const {
  if (terms_.empty()) return 0;
  if (terms_.size() == 1 && terms_[0].factors.empty()) return terms_[0].coefficient;
  return std::nullopt;
}

const Atom* Poly::as_atom() const {
  const bool is_atom = terms_.size() == 1 && terms_[0].coefficient == 1 && terms_[0].factors.size() == 1;
  return is_atom ? terms_[0].factors.data() : nullptr;
}

bool Poly::is_uniform() const {
  return std::all_of(terms_.begin(), terms_.end(), [](const Term& term) { return term.is_uniform(); });
}

bool Poly::varies_along(int axis) const {
  return std::any_of(terms_.begin(), terms_.end(), [&](const Term& term) { return term.varies_along(axis); });
}

Poly Poly::filter(const std::function<bool(const Term&)>& keep) const {
  Poly kept;
  std::copy_if(terms_.begin(), terms_.end(), std::back_inserter(kept.terms_), keep);
  return kept;
}

Poly Poly::uniform_part() const {
  return filter([](const Term& term) { return term.is_uniform(); });
}

Poly Poly::substitute(const std::function<Poly(const Atom&)>& replace) const {
  std::vector<Term> terms;
  for (const Term& term : terms_) {
    Poly product = term.coefficient;
    for (const Atom& atom : term.factors) product = product * replace(atom);
    terms.insert(terms.end(), product.terms_.begin(), product.terms_.end());
  }
  return Poly(std::move(terms));
}

Poly Poly::moved(const std::vector<int>& map) const {
  return substitute([&](const Atom& atom) { return Poly(atom.moved(map)); });
}

std::optional<Poly> Poly::stride(int axis) const {
  std::vector<Term> terms;
  for (Term term : terms_) {
    if (!term.varies_along(axis)) continue;
    if (term.factors.back() != Atom::coordinate(axis)) return std::nullopt;
    term.factors.pop_back();
    if (!term.is_uniform()) return std::nullopt;
    terms.push_back(std::move(term));
  }
  return Poly(std::move(terms));
}

Poly operator+(const Poly& a, const Poly& b) {
  std::vector<Term> terms = a.terms_;
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  return Poly(std::move(terms));
}

Poly operator-(const Poly& a, const Poly& b) { return a + b * -1; }

Poly operator*(const Poly& a, const Poly& b) {
  std::vector<Term> terms;
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) {
      Term& product = terms.emplace_back(left);
      product.coefficient = wrapping_product(left.coefficient, right.coefficient);
      product.factors.insert(product.factors.end(), right.factors.begin(), right.factors.end());
    }
  }
  return Poly(std::move(terms));
}

std::string to_string(const Poly& poly) {
  std::string text;
  for (const Term& term : poly.terms()) {
    std::string product = term.coefficient == 1 && !term.factors.empty() ? "" : std::to_string(term.coefficient);
    for (const Atom& atom : term.factors) product += (product.empty() ? "" : "*") + to_string(atom);
    text += (text.empty() ? "" : " + ") + product;
  }
  return text.empty() ? "0" : text;
}

}  // namespace tw::analysis
