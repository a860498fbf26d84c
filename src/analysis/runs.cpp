// Contiguity, constancy and divisibility. They are read off a polynomial's terms, and for an atom they follow from the
// operation that defines it. Each question is asked for one length, so a launch is asked only for facts that matter.
#include <algorithm>
#include <utility>

#include "analysis/index_analysis.hpp"
#include "ir/flow.hpp"

namespace tw::analysis {

using namespace ir;

/// One question about runs of `length`. An axis of -1 stands for runs of one element.
class Runs {
 public:
  Runs(IndexAnalysis& analysis, int length, std::vector<Proviso>* provisos)
      : analysis_(analysis), length_(length), provisos_(provisos) {}

  /// From now on, what the author vouches for counts as known. With `all_loads`, so does that any loaded scalar is
  /// aligned.
  void trust_hints(bool all_loads) {
    trust_ = Trust::Hints;
    trusts_all_loads_ = all_loads;
  }

  /// Keeps the provisos that `question` adds only if its answer is yes.
  template <class Question>
  bool attempt(Question question) {
    const std::size_t before = provisos_ != nullptr ? provisos_->size() : 0;
    if (--fuel_ > 0 && question()) return true;
    if (provisos_ != nullptr) provisos_->resize(before);
    return false;
  }

  bool constant(const Poly& poly, int axis) {
    const auto& terms = poly.terms();
    return std::all_of(terms.begin(), terms.end(), [&](const Term& term) { return constant(term, axis); });
  }

  bool contiguous(const Poly& poly, int axis) {
    const Poly moving = poly.filter([&](const Term& term) { return !constant(term, axis); });
    const Atom* atom = moving.as_atom();
    if (atom == nullptr) return false;
    return atom->is_coordinate() || attempt([&] { return contiguous(atom->value, atom->own_axis(axis)); });
  }

  bool multiple(const Poly& poly, int axis, std::int64_t divisor) {
    // Parameters come last: if another term fails, a question about them would only split variants.
    for (const bool is_last_round : {false, true}) {
      for (const Term& term : poly.terms()) {
        const bool is_parameter = count(term.factors) == 1 && analysis_.parameter(term.factors[0]);
        if (is_parameter == is_last_round && !multiple(term, axis, divisor)) return false;
      }
    }
    return true;
  }

 private:
  Poly form(const Value* value) { return analysis_.form(value); }
  bool is_atom(const Value* value) { return form(value) == Poly(Atom::of(value)); }

  bool constant(const Term& term, int axis) {
    return attempt([&] {
      return std::all_of(term.factors.begin(), term.factors.end(), [&](const Atom& atom) {
        return !atom.varies_along(axis) || (!atom.is_coordinate() && constant(atom.value, atom.own_axis(axis)));
      });
    });
  }

  Hint hint_of(const Value* value) const {
    if (trust_ == Trust::Proofs || value->def == nullptr) return Hint::None;
    const bool is_taken = trusts_all_loads_ && value->def->kind == OpKind::Load &&
                          (value->type.is_scalar() || size_of(value->type.storage()) == 8);
    return is_taken ? std::max(value->def->attrs.hint, Hint::Aligned) : value->def->attrs.hint;
  }

  /// Asks about `i` in place of `min(i, n)` or `i < n ? i : 0`, with the proviso that the tile stays below n.
  template <class Question>
  bool inside(const Value* value, Question question) {
    const bool clamps = value->def != nullptr && (value->def->is(Fn::Min) || value->def->is(Fn::Select));
    if (provisos_ == nullptr || !clamps || value->type.is_scalar()) return false;
    const std::optional<Poly> index = analysis_.interior_form(value, *provisos_, 0);
    return index && question(*index);
  }

  /// By induction over the iterations: what the slot is assumed to hold, its inputs must keep.
  template <class Question>
  bool is_kept(const Slot& slot, int axis, std::int64_t divisor, Question question) {
    const Assumption claim{slot.op->results[slot.index], axis, divisor};
    if (std::ranges::find(assumed_, claim) != assumed_.end()) return true;
    // A proviso is tested where the access stands, and the inputs' scalars are not there.
    std::vector<Proviso>* provisos = std::exchange(provisos_, nullptr);
    assumed_.push_back(claim);
    const bool holds = std::ranges::all_of(slot.inputs(), question);
    assumed_.pop_back();
    provisos_ = provisos;
    return holds;
  }

  /// Each run of `value` is all of one aligned block of `length` integers.
  bool fills_block(const Value* value, int axis) {
    const DType type = value->type.dtype;
    return is_integer(type) && ceil_log2(length_) < bits_of(type) && contiguous(form(value), axis) &&
           multiple(form(value), axis, length_);
  }

  /// Each run of `value` repeats the start of such a block.
  bool is_block_edge(const Value* value, int axis) {
    return constant(form(value), axis) && multiple(form(value), axis, length_);
  }

  /// Long formulas share their parts, so the answers that rest on nothing are kept.
  bool constant(const Value* value, int axis) {
    const auto [plain, is_new] = analysis_.constant_runs_.try_emplace({value, axis, length_});
    if (is_new) plain->second = Runs(analysis_, length_, nullptr).derive_constant(value, axis);
    return plain->second || ((provisos_ != nullptr || trust_ == Trust::Hints) && derive_constant(value, axis));
  }

  bool derive_constant(const Value* value, int axis) {
    if (!is_atom(value)) return constant(form(value), axis);
    const Op* op = value->def;
    // Neighbours that read one entry of a table get one value.
    const bool is_lookup = op != nullptr && op->kind == OpKind::Load && !op->attrs.is_volatile;
    if (!is_lookup && defined_by(value, OpKind::Elementwise) == nullptr) return false;
    const Values& in = op->operands;
    const auto is_constant = [&](const Value* operand) { return constant(form(operand), axis); };
    if (attempt([&] { return std::all_of(in.begin(), in.end(), is_constant); })) return true;
    if (is_lookup) return false;
    switch (op->attrs.fn) {
      case Fn::Lt:
      case Fn::Ge: return fills_block(in[0], axis) && is_block_edge(in[1], axis);
      case Fn::Gt:
      case Fn::Le: return fills_block(in[1], axis) && is_block_edge(in[0], axis);
      case Fn::Shr: return constant_bits(in[1]) >= static_cast<Bits>(ceil_log2(length_)) && fills_block(in[0], axis);
      // Division truncates, so it cuts blocks of negative numbers in two.
      case Fn::Div: return fills_block(in[0], axis) && is_block_edge(in[1], axis) && is_at_least(in[0], 0);
      default: return false;
    }
  }

  bool contiguous(const Value* value, int axis) {
    if (!is_atom(value)) return fills_block(value, axis);  // So that no run wraps in its middle.
    if (hint_of(value) == Hint::Contiguous) return true;
    if (const std::optional<Slot> slot = slot_of(value))
      return is_kept(*slot, axis, kFillsBlocks, [&](const Value* input) { return fills_block(input, axis); });
    const Op* op = defined_by(value, OpKind::Elementwise);
    if (op == nullptr) return false;
    if (attempt([&] { return inside(value, [&](const Poly& index) { return contiguous(index, axis); }); })) return true;
    const Values& in = op->operands;
    const auto low_bits = static_cast<Bits>(length_ - 1);
    switch (op->attrs.fn) {
      case Fn::Rem:
        return fills_block(in[0], axis) && is_block_edge(in[1], axis) && is_at_least(in[0], 0) && is_at_least(in[1], 1);
      case Fn::And: return (constant_bits(in[1]).value_or(0) & low_bits) == low_bits && fills_block(in[0], axis);
      case Fn::Select: return constant(form(in[0]), axis) && fills_block(in[1], axis) && fills_block(in[2], axis);
      default: return false;
    }
  }

  /// `least` is 0 or 1.
  bool is_at_least(const Value* value, int least) {
    const DType type = value->type.dtype;
    if (analysis_.interval(value).least >= least) return true;
    const Poly poly = form(value);
    if (const Atom* atom = poly.as_atom(); atom != nullptr && !atom->is_coordinate() && --fuel_ > 0) {
      const Op* op = atom->value->def;
      const bool is_itself = analysis_.exact_form(value) == poly;
      const std::optional<int> param = analysis_.parameter(*atom);
      if (is_itself && param && least == 1) return analysis_.facts_.ask(*param, kIsPositive);
      if (is_itself && op != nullptr && least == 0 && !atom->is_scalar()) {
        if (op->is(Fn::Rem) || op->is(Fn::Shr)) return is_at_least(op->operands[0], 0);
        if (op->is(Fn::Div)) return is_at_least(op->operands[0], 0) && is_at_least(op->operands[1], 1);
      }
    }
    const std::int64_t limit = std::int64_t{1} << std::min(bits_of(type) - 1, 62);
    const std::optional<Proviso> proviso = within(poly - least, value->type.shape, limit - least);
    std::vector<Proviso> unwanted;
    return proviso && add_proviso(provisos_ != nullptr ? *provisos_ : unwanted, *proviso) && unwanted.empty();
  }

  bool multiple(const Term& term, int axis, std::int64_t divisor) {
    std::int64_t missing = divisor >> std::countr_zero(static_cast<Bits>(term.coefficient | divisor));
    for (const Atom& atom : term.factors) {
      if (atom.is_coordinate() && atom.varies_along(axis)) missing /= std::min<std::int64_t>(missing, length_);
    }
    const auto is_value = [](const Atom& atom) { return !atom.is_coordinate(); };
    auto remaining = std::count_if(term.factors.begin(), term.factors.end(), is_value);
    // The latest values go first: parameters come last, and are asked only for what the others lack.
    for (auto atom = term.factors.rbegin(); atom != term.factors.rend() && missing > 1; ++atom) {
      if (atom->is_coordinate()) continue;
      const std::int64_t least = --remaining == 0 ? missing : 2;
      for (std::int64_t part = missing; part >= least; part /= 2) {
        if (!attempt([&] { return multiple(atom->value, atom->own_axis(axis), part); })) continue;
        missing /= part;
        break;
      }
    }
    return missing <= 1;
  }

  bool multiple(const Value* value, int axis, std::int64_t divisor) {
    const Type& type = value->type;
    if (!is_integer(type.storage()) || ceil_log2(divisor) > bits_of(type.storage())) return false;
    if (type.is_pointer() && divisor <= size_of(type.pointee().storage())) return true;
    if (!is_atom(value)) return multiple(form(value), axis, divisor);
    if (const std::optional<int> param = analysis_.parameter(Atom::of(value))) {
      return analysis_.facts_.is_multiple(*param, divisor);
    }
    const auto holds = [&](const Value* operand) { return multiple(form(operand), axis, divisor); };
    if (const std::optional<Slot> slot = slot_of(value)) return is_kept(*slot, axis, divisor, holds);
    if (hint_of(value) != Hint::None) return true;
    const auto is_multiple = [&](const Poly& index) { return multiple(index, axis, divisor); };
    if (attempt([&] { return inside(value, is_multiple); })) return true;
    const Op* op = value->def;
    if (op == nullptr) return false;
    const Values& in = op->operands;
    if (op->kind == OpKind::MultipleOf) return op->attrs.bits % divisor == 0 || holds(in[0]);
    if (op->kind != OpKind::Elementwise) return false;
    switch (op->attrs.fn) {
      case Fn::AddPtr: return holds(in[0]) && multiple(form(in[1]) * size_of(type.pointee().storage()), axis, divisor);
      case Fn::Bitcast:
      case Fn::Shl:
      case Fn::Abs: return holds(in[0]);
      case Fn::And: return attempt([&] { return holds(in[1]); }) || holds(in[0]);
      case Fn::Or:
      case Fn::Xor:
      case Fn::Min:
      case Fn::Max:
      case Fn::Rem: return holds(in[0]) && holds(in[1]);
      case Fn::Select: return holds(in[1]) && holds(in[2]);
      default: return false;
    }
  }

  /// As the divisor of an Assumption.
  static constexpr std::int64_t kFillsBlocks = 0;

  struct Assumption {
    const Value* slot;
    int axis;
    std::int64_t divisor;
    bool operator==(const Assumption&) const = default;
  };

  IndexAnalysis& analysis_;
  int length_;
  std::vector<Proviso>* provisos_;
  std::vector<Assumption> assumed_;
  Trust trust_ = Trust::Proofs;
  bool trusts_all_loads_ = false;
  int fuel_ = 600;  ///< Bounds the time and the depth of a question; running out means "not known".
};

bool IndexAnalysis::is_contiguous(const Poly& poly, int axis, int length, std::vector<Proviso>* provisos) {
  Runs runs(*this, length, provisos);
  return length == 1 || runs.attempt([&] { return runs.contiguous(poly, axis); });
}

bool IndexAnalysis::is_constant(const Poly& poly, int axis, int length, std::vector<Proviso>* provisos) {
  Runs runs(*this, length, provisos);
  return length == 1 || runs.attempt([&] { return runs.constant(poly, axis); });
}

bool IndexAnalysis::starts_on_multiple(const Poly& poly, int axis, int length, std::int64_t divisor,
                                       std::vector<Proviso>* provisos) {
  Runs runs(*this, length, provisos);
  return runs.attempt([&] { return runs.multiple(poly, axis, divisor); });
}

bool IndexAnalysis::is_multiple(const Poly& poly, std::int64_t divisor) {
  return starts_on_multiple(poly, -1, 1, divisor, nullptr);
}

bool IndexAnalysis::is_vector(const Access& access, int axis, int length, std::vector<Proviso>* provisos, Trust trust) {
  const Poly base(access.base);
  const int bytes = length * size_of(access.base.value->type.pointee().storage());
  Runs runs(*this, length, provisos);
  if (trust == Trust::Hints)
    runs.trust_hints(provenance_of(access.base.value).origins(access.base.value) == std::vector{Provenance::kUnknown});
  return length == 1 || runs.attempt([&] {
    return runs.constant(base, axis) && runs.contiguous(access.offset, axis) &&
           runs.multiple(access.offset, axis, length) && runs.multiple(base, axis, bytes);
  });
}

}  // namespace tw::analysis
