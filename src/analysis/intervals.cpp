#include "analysis/intervals.hpp"

#include <algorithm>

#include "ir/flow.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

Interval all_of_type(DType type) {
  const Wide values = Wide{1} << (type == boolean ? 1 : bits_of(type));
  return is_signed(type) ? Interval{-values / 2, values / 2 - 1} : Interval{0, values - 1};
}

template <class Function>
Interval over_ends(const Interval& a, const Interval& b, Function function) {
  const auto [least, greatest] = std::minmax({function(a.least, b.least), function(a.least, b.greatest),
                                              function(a.greatest, b.least), function(a.greatest, b.greatest)});
  return {least, greatest};
}

/// Of a bool.
Interval outcome(bool is_always, bool is_never) { return {is_always ? 1 : 0, is_never ? 0 : 1}; }

std::optional<Interval> compared(Fn fn, const Interval& a, const Interval& b) {
  const bool are_apart = a.greatest < b.least || b.greatest < a.least;
  switch (fn) {
    case Fn::Lt: return outcome(a.greatest < b.least, a.least >= b.greatest);
    case Fn::Le: return outcome(a.greatest <= b.least, a.least > b.greatest);
    case Fn::Gt: return compared(Fn::Lt, b, a);
    case Fn::Ge: return compared(Fn::Le, b, a);
    case Fn::Eq: return outcome(false, are_apart);
    case Fn::Ne: return outcome(are_apart, false);
    default: return std::nullopt;
  }
}

}  // namespace

bool Interval::lies_in(DType type) const {
  const Interval all = all_of_type(type);
  return least >= all.least && greatest <= all.greatest;
}

Interval Intervals::of(const Value* value) {
  const DType type = value->type.storage();
  const Interval all = all_of_type(type);
  if (is_float(type) || type == u64) return all;
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  Interval own = unwrapped(value).value_or(all);
  if (!own.lies_in(type)) {
    const auto clamped = [&](Wide end) { return std::clamp(end, all.least, all.greatest); };
    own = value->def->attrs.exact ? Interval{clamped(own.least), clamped(own.greatest)} : all;
  }
  return known_[value] = own;
}

std::optional<Interval> Intervals::unwrapped(const Value* value) {
  const Op* op = value->def;
  if (op == nullptr) {
    const Op* loop = value->owner->parent;
    if (loop == nullptr || loop->kind != OpKind::For || value->position != 0) return std::nullopt;
    return Interval{0, std::max<Wide>(of(loop->operands[0]).greatest - 1, 0)};
  }
  if (const std::optional<Bits> bits = constant_bits(value))
    return Interval{static_cast<std::int64_t>(*bits), static_cast<std::int64_t>(*bits)};
  if (op->kind == OpKind::Iota) return Interval{0, value->type.shape[0] - 1};
  if (op->kind == OpKind::ProgramId)
    return Interval{0, (op->attrs.bits > 0 ? Wide{op->attrs.bits} : most_programs_) - 1};
  if (op->kind == OpKind::NumPrograms) return Interval{1, most_programs_};
  if (is_shape_op(*op) || op->kind == OpKind::MultipleOf) return of(op->operands[0]);
  return op->kind == OpKind::Elementwise ? computed(*op) : std::nullopt;
}

std::optional<Interval> Intervals::computed(const Op& op) {
  const Values& in = op.operands;
  const DType type = in.back()->type.storage();
  if (is_float(type)) return std::nullopt;
  if (op.is(Fn::Cast)) return op.result()->type.dtype == boolean ? std::nullopt : std::optional(of(in[0]));
  if (count(in) < 2 || type == u64) return std::nullopt;
  const Interval a = of(in[count(in) - 2]);
  const Interval b = of(in.back());
  const bool shifts_within = b.least >= 0 && b.greatest < bits_of(type);
  switch (op.attrs.fn) {
    case Fn::Add: return over_ends(a, b, std::plus());
    case Fn::Sub: return over_ends(a, b, std::minus());
    case Fn::Mul: return over_ends(a, b, std::multiplies());
    case Fn::Min: return Interval{std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
    case Fn::Max: return Interval{std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Fn::Select: return Interval{std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
    case Fn::Div:
      if (b.least > 0) return over_ends(a, b, std::divides());
      return a.least >= 0 && b.least == 0 ? std::optional(Interval{0, a.greatest}) : std::nullopt;
    case Fn::Rem:
      if (a.least < 0) return std::nullopt;
      return Interval{0, b.least > 0 ? std::min(a.greatest, b.greatest - 1) : a.greatest};
    case Fn::And: return b.least >= 0 ? std::optional(Interval{0, b.greatest}) : std::nullopt;
    case Fn::Shr:
      if (!shifts_within) return std::nullopt;
      return over_ends(a, b, [](Wide x, Wide by) { return x >> by; });
    default: return compared(op.attrs.fn, a, b);
  }
}

}  // namespace tw::analysis
