// The least and the greatest that an integer can be, whatever the arguments.
#include <algorithm>

#include "analysis/intervals.hpp"
#include "ir/flow.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

/// Products of two ends fit in 128 bits, and u64 is left out.
__extension__ using Wide = __int128;

struct Interval {
  Wide least;
  Wide greatest;
};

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

class Intervals {
 public:
  Interval of(const Value* value) {
    const Interval all = all_of_type(value->type.storage());
    if (--fuel_ < 0 || !is_integer(value->type.storage()) || value->type.storage() == u64) return all;
    const Interval own = unwrapped(value).value_or(all);
    if (own.least >= all.least && own.greatest <= all.greatest) return own;
    if (!value->def->attrs.exact) return all;
    return {std::clamp(own.least, all.least, all.greatest), std::clamp(own.greatest, all.least, all.greatest)};
  }

 private:
  std::optional<Interval> unwrapped(const Value* value) {
    constexpr Wide kMostPrograms = (Wide{1} << 31) - 1;
    const Op* op = value->def;
    if (op == nullptr) {
      const Op* loop = value->owner->parent;
      if (loop == nullptr || loop->kind != OpKind::For || value->position != 0) return std::nullopt;
      return Interval{0, std::max<Wide>(of(loop->operands[0]).greatest - 1, 0)};
    }
    if (const std::optional<Bits> bits = constant_bits(value))
      return Interval{static_cast<std::int64_t>(*bits), static_cast<std::int64_t>(*bits)};
    if (op->kind == OpKind::Iota) return Interval{0, value->type.shape[0] - 1};
    if (op->kind == OpKind::ProgramId) return Interval{0, kMostPrograms - 1};
    if (op->kind == OpKind::NumPrograms) return Interval{1, kMostPrograms};
    if (is_shape_op(*op) || op->kind == OpKind::MultipleOf) return of(op->operands[0]);
    return op->kind == OpKind::Elementwise ? computed(*op) : std::nullopt;
  }

  std::optional<Interval> computed(const Op& op) {
    const Values& in = op.operands;
    if (op.is(Fn::Cast)) return is_float(in[0]->type.storage()) ? std::nullopt : std::optional(of(in[0]));
    if (count(in) < 2) return std::nullopt;
    const Interval a = of(in[count(in) - 2]);
    const Interval b = of(in.back());
    switch (op.attrs.fn) {
      case Fn::Add: return over_ends(a, b, std::plus());
      case Fn::Sub: return over_ends(a, b, std::minus());
      case Fn::Mul: return over_ends(a, b, std::multiplies());
      case Fn::Min: return Interval{std::min(a.least, b.least), std::min(a.greatest, b.greatest)};
      case Fn::Max: return Interval{std::max(a.least, b.least), std::max(a.greatest, b.greatest)};
      case Fn::Select: return Interval{std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
      case Fn::Div: return b.least > 0 ? std::optional(over_ends(a, b, std::divides())) : std::nullopt;
      case Fn::Rem:
        if (a.least < 0) return std::nullopt;
        return Interval{0, b.least > 0 ? std::min(a.greatest, b.greatest - 1) : a.greatest};
      case Fn::And: return b.least >= 0 ? std::optional(Interval{0, b.greatest}) : std::nullopt;
      default: return std::nullopt;
    }
  }

  int fuel_ = 128;
};

}  // namespace

bool is_never_below(const Value* value, int least) { return Intervals().of(value).least >= least; }

}  // namespace tw::analysis
