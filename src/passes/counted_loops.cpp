#include <algorithm>

#include "ir/rewriter.hpp"
#include "passes/advance.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

struct Counter {
  int slot;
  Advance advance;
  const Value* bound;
  bool counts_up;
  bool includes_bound;
};

/// The signed step if it is a constant.
std::optional<std::int64_t> constant_step(const Advance& advance, DType type) {
  Bits sum = 0;
  for (const auto& addend : advance.addends) {
    const std::optional<Bits> bits = constant_bits(addend.value);
    if (!bits) return std::nullopt;
    sum += addend.is_subtracted ? -*bits : *bits;
  }
  return static_cast<std::int64_t>(canonical(size_of(type) == 8 ? i64 : i32, sum));
}

std::optional<Counter> find_counter(const Op& loop) {
  const Block& condition = *loop.regions[0];
  const Block& body = *loop.regions[1];
  const Op* test = condition.yields[0]->def;
  const bool only_tests =
      std::all_of(condition.ops.begin(), condition.ops.end(), [](const Op* op) { return is_pure(*op); });
  if (test == nullptr || !only_tests) return std::nullopt;
  const bool is_less = test->is(Fn::Lt) || test->is(Fn::Le);
  if (!is_less && !test->is(Fn::Gt) && !test->is(Fn::Ge)) return std::nullopt;

  for (int side = 0; side < 2; ++side) {
    const Value* counter = test->operands[side];
    const Value* bound = test->operands[1 - side];
    if (const Op* widening = defined_by(counter, Fn::Cast); widening != nullptr && counter->type.dtype == i64) {
      counter = widening->operands[0];
    }
    const DType type = counter->type.dtype;
    if (counter->owner != &condition || is_inside(block_of(bound), loop)) continue;
    if (!is_integer(type) || size_of(type) < 4) continue;
    const int slot = counter->position;
    const std::optional<Advance> advance = find_advance(body.args[slot], body.yields[slot]);
    if (!advance || !advance->is_even(loop)) continue;
    const bool counts_up = is_less == (side == 0);
    const std::optional<std::int64_t> step = constant_step(*advance, type);
    if (step && (counts_up ? *step <= 0 : *step >= 0)) continue;
    return Counter{slot, *advance, bound, counts_up, test->is(Fn::Le) || test->is(Fn::Ge)};
  }
  return std::nullopt;
}

class CountedLoops : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    const std::optional<Counter> counter = op.kind == OpKind::While ? find_counter(op) : std::nullopt;
    if (!counter) return copy(op);
    Value* trips = count_trips(op, *counter);
    const Block& body = *op.regions[1];
    std::vector<Type> arguments = types_of(body.args);
    arguments.insert(arguments.begin(), Type{i64});
    Block* counted = region(arguments, [&](const Values& args) {
      map(body.args, {args.begin() + 1, args.end()});
      return rewrite_ops(body);
    });
    map(op.results, for_loop(trips, mapped(op.operands), counted));
  }

  Value* count_trips(const Op& loop, const Counter& counter) {
    const Type type = loop.operands[counter.slot]->type;
    const bool is_wide = size_of(type.dtype) == 8;
    Value* step = counter.advance.total(*this, type, [&](Value* addend) { return mapped(addend); });
    step = cast(cast(step, is_wide ? i64 : i32), i64);
    Value* from = cast(mapped(loop.operands[counter.slot]), i64);
    Value* to = cast(mapped(counter.bound), i64);
    if (!counter.counts_up) {
      std::swap(from, to);
      step = apply(Fn::Neg, {step});
    }
    Value* slack = counter.includes_bound ? step : apply(Fn::Sub, {step, integer({i64}, 1)});
    Value* trips = apply(Fn::Div, {apply(Fn::Add, {apply(Fn::Sub, {to, from}), slack}), step});
    if (!is_wide && constant_step(counter.advance, type.dtype)) return trips;
    // The distance may have overflowed, or a loop that does not run may step the wrong way.
    map(loop.regions[0]->args, mapped(loop.operands));
    return select(rewrite_ops(*loop.regions[0])[0], trips, integer({i64}, 0));
  }
};

}  // namespace

Function raise_counted_loops(const Function& function) { return CountedLoops(function).run(); }

}  // namespace tw::passes
