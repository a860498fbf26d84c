// What follows from the ranges of integers.
#include "analysis/intervals.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;
using analysis::Interval;
using analysis::Intervals;

bool is_index(const Value* value) { return !value->type.is_pointer() && is_integer(value->type.dtype); }

class RangeFolder : public Rewriter {
 public:
  /// `most_programs` is for the ProgramIds to keep.
  RangeFolder(const Function& function, std::int32_t most_programs)
      : Rewriter(function), intervals_(most_programs), most_programs_(most_programs) {}

 private:
  void rewrite(const Op& op) override {
    if (op.kind == OpKind::ProgramId && most_programs_ < INT32_MAX) {
      const Attrs bounded{.axis = op.attrs.axis, .bits = static_cast<Bits>(most_programs_)};
      return map(op.results, create(op.kind, bounded, {}, {op.result()->type}, {}));
    }
    const bool is_binary = op.kind == OpKind::Elementwise && count(op.operands) == 2 && is_index(op.operands[0]);
    Value* folded = is_binary ? fold(op) : nullptr;
    folded != nullptr ? map(op.result(), folded) : copy(op);
  }

  Value* fold(const Op& op) {
    const Type& type = op.result()->type;
    const Interval a = intervals_.of(op.operands[0]);
    const Interval b = intervals_.of(op.operands[1]);
    if (info(op.attrs.fn).domain == Domain::Compare) {
      const Interval outcome = intervals_.of(op.result());
      return outcome.least == outcome.greatest ? constant(type, static_cast<Bits>(outcome.least)) : nullptr;
    }
    if (a.least < 0 || a.greatest >= b.least) return nullptr;
    if (op.is(Fn::Div)) return constant(type, 0);
    return op.is(Fn::Rem) ? mapped(op.operands[0]) : nullptr;
  }

  Intervals intervals_;
  std::int32_t most_programs_;
};

/// The longest side of a grid for which the tile cannot be negative. Shorter limits than these would be passed by
/// ordinary launches, and cost them a second variant.
std::optional<std::int32_t> limit_for(const Value* tile, std::vector<Intervals>& by_limit) {
  constexpr int kLeastBits = 16;
  for (int bits = kLeastBits + count(by_limit); bits < 31; ++bits) by_limit.emplace_back(1 << bits);
  std::optional<std::int32_t> limit;
  for (int i = 0; i < count(by_limit) && by_limit[i].of(tile).least >= 0; ++i) limit = 1 << (kLeastBits + i);
  return limit;
}

}  // namespace

Function fold_by_ranges(const Function& function) { return RangeFolder(function, INT32_MAX).run(); }

std::optional<Function> bound_program_ids(const Function& function, Facts& facts) {
  Intervals unbounded;
  std::vector<Intervals> by_limit;
  std::int32_t limit = INT32_MAX;
  walk(function.body(), [&](const Op& op) {
    const bool divides = (op.is(Fn::Div) || op.is(Fn::Rem)) && is_index(op.result()) && !op.result()->type.is_scalar();
    if (divides && unbounded.of(op.operands[0]).least < 0)
      limit = std::min(limit, limit_for(op.operands[0], by_limit).value_or(limit));
  });
  if (limit == INT32_MAX || !facts.is_grid_within(limit)) return std::nullopt;
  return remove_dead_code(simplify(RangeFolder(function, limit).run()));
}

}  // namespace tw::passes
