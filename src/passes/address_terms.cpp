#include "passes/address_terms.hpp"

#include <algorithm>
#include <set>

#include "ir/flow.hpp"

namespace tw::passes {
namespace {

using namespace ir;
using analysis::Atom;
using analysis::Poly;
using analysis::Term;

// Past these a value is taken as given, and an address is not followed further.
constexpr int kMaxTerms = 32;
constexpr int kMaxDegree = 6;
constexpr int kMaxAddressParts = 256;
/// The constants of hashes have more significant bits than this, and those of sizes have fewer.
constexpr int kMaxSizeBits = 20;

Poly given(const Value* value) { return Poly(Atom{value, {}}); }

bool is_small(const Poly& poly) {
  return count(poly.terms()) <= kMaxTerms &&
         std::ranges::all_of(poly.terms(), [](const Term& term) { return count(term.factors) <= kMaxDegree; });
}

/// The same for all elements, and no part of a hash.
bool is_plain_scalar(const Term& term) {
  const Bits size = term.coefficient < 0 ? -static_cast<Bits>(term.coefficient) : term.coefficient;
  return std::bit_width(size >> std::countr_zero(size)) <= kMaxSizeBits &&
         std::ranges::all_of(term.factors, [](const Atom& atom) { return atom.value->type.is_scalar(); });
}

bool divides(const Term& part, const Term& whole) {
  const bool divides_coefficient = part.coefficient == -1 || whole.coefficient % part.coefficient == 0;
  return divides_coefficient && std::ranges::includes(whole.factors, part.factors);
}

}  // namespace

bool keeps_exactness(const Op& op) {
  if (op.results.empty() || !is_signed_number(op.result())) return false;
  if (op.is(Fn::Cast)) {
    const Value* from = op.operands[0];
    return is_signed_number(from) && (op.attrs.exact || size_of(from->type.dtype) <= size_of(op.result()->type.dtype));
  }
  return op.is(Fn::Add) || op.is(Fn::Sub) || op.is(Fn::Mul) || op.is(Fn::Neg) || is_shape_op(op) ||
         op.kind == OpKind::MultipleOf;
}

AddressTerms::AddressTerms(const Function& function)
    : representatives_(function.value_count()), sums_(function.value_count()) {
  walk(function.body(), [&](const Op& op) { expand(op); });
}

const Value* AddressTerms::first_of_its_kind(const Op& op) {
  std::vector<Bits> kind = {static_cast<Bits>(op.kind), static_cast<Bits>(op.attrs.fn), op.attrs.bits,
                            static_cast<Bits>(op.attrs.axis), static_cast<Bits>(op.result()->type.storage())};
  if (op.kind == OpKind::Iota) kind.push_back(op.result()->type.size());
  for (const Value* operand : op.operands) {
    const Value* first = representatives_[operand->id];
    kind.push_back((first != nullptr ? first : operand)->id);
  }
  return kinds_.try_emplace(kind, op.result()).first->second;
}

void AddressTerms::expand(const Op& op) {
  if (!is_formula_step(op)) return;
  const Value* result = op.result();
  const bool is_exact = keeps_exactness(op);
  const bool passes_on = is_shape_op(op) || op.kind == OpKind::MultipleOf || (is_exact && op.is(Fn::Cast));
  const Value* first = passes_on ? representatives_[op.operands[0]->id] : first_of_its_kind(op);
  representatives_[result->id] = first != nullptr ? first : op.operands[0];
  if (op.kind == OpKind::Const && is_signed_number(result))
    sums_[result->id] = static_cast<std::int64_t>(op.attrs.bits);
  if (!is_exact) return;
  Poly sum = sum_of(op.operands[0]);
  if (op.is(Fn::Add)) sum = sum + sum_of(op.operands[1]);
  if (op.is(Fn::Sub)) sum = sum - sum_of(op.operands[1]);
  if (op.is(Fn::Mul)) sum = sum * sum_of(op.operands[1]);
  if (op.is(Fn::Neg)) sum = sum * -1;
  if (is_small(sum)) sums_[result->id] = std::move(sum);
}

Poly AddressTerms::sum_of(const Value* value) const {
  if (sums_[value->id]) return *sums_[value->id];
  return given(representatives_[value->id] != nullptr ? representatives_[value->id] : value);
}

const AddressTerms::Address& AddressTerms::address_of(const Value* pointer) const {
  const auto [entry, is_new] = addresses_.try_emplace(pointer);
  Address& address = entry->second;
  std::set<const Value*> seen;
  std::vector<const Value*> pending = {pointer};
  while (is_new && !pending.empty() && count(seen) < kMaxAddressParts) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    const Op* op = value->def;
    if (const std::optional<Slot> slot = slot_of(value)) {
      for (const Value* input : slot->inputs()) pending.push_back(input);
      if (is_loop(*slot->op)) address.loops.push_back(slot->op);
    } else if (value->type.is_pointer() && op != nullptr && is_lazy(*op)) {
      pending.insert(pending.end(), op->operands.begin(), op->operands.end());
    }
    if (!is_signed_number(value)) continue;
    const Poly sum = sum_of(value);
    for (const Term& term : sum.terms()) {
      address.terms.push_back(term);
      for (const Atom& factor : term.factors) {
        if (slot_of(factor.value)) pending.push_back(factor.value);
      }
    }
  }
  return address;
}

bool AddressTerms::is_index_of(const Value* value, const Value* pointer) const {
  const Address& address = address_of(pointer);
  const auto counts_steps = [&](const Atom& atom) {
    const Block* region = atom.value->owner;
    return region != nullptr && std::ranges::find(address.loops, region->parent) != address.loops.end();
  };
  bool moves_address = false;
  const Poly sum = sum_of(value);
  for (const Term& term : sum.terms()) {
    const auto is_part_of = [&](const Term& whole) { return divides(term, whole); };
    const bool is_in_address = std::ranges::any_of(address.terms, is_part_of);
    if (!is_in_address && !is_plain_scalar(term)) return false;
    moves_address |= is_in_address ? !term.factors.empty() : std::ranges::any_of(term.factors, counts_steps);
  }
  return moves_address;
}

bool AddressTerms::is_limit(const Value* value) const {
  return std::ranges::all_of(sum_of(value).terms(), is_plain_scalar);
}

}  // namespace tw::passes
