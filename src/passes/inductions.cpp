#include <algorithm>

#include "ir/rewriter.hpp"
#include "passes/advance.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

Value* broadcast_scalar(const Value* value) {
  const Op* op = defined_by(value, OpKind::Broadcast);
  return op != nullptr && op->operands[0]->type.is_scalar() ? op->operands[0] : nullptr;
}

/// What becomes of one slot of the loop.
struct Induction {
  enum class Kind : std::uint8_t { Carried, Even, ScalarSteps };
  Kind kind = Kind::Carried;
  Advance advance;
  Type step_type;
  Value* start = nullptr;
  int position = 0;  ///< Among the new loop's slots.
};

class Inductions : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using Kind = Induction::Kind;

  void rewrite(const Op& op) override {
    if (op.kind != OpKind::For) return copy(op);
    const Block& body = *op.regions[0];
    std::vector<Induction> slots;
    Values inits;
    for (int i = 0; i < count(op.results); ++i) {
      Induction slot = classify(op, i);
      slot.position = count(inits);
      if (slot.kind != Kind::Even)
        inits.push_back(slot.kind == Kind::Carried ? slot.start : constant(slot.step_type, 0));
      slots.push_back(std::move(slot));
    }

    std::vector<Type> arguments = types_of(inits);
    arguments.insert(arguments.begin(), Type{i64});
    Block* solved = region(arguments, [&](const Values& args) {
      const Values carried(args.begin() + 1, args.end());
      map(body.args[0], args[0]);
      for (int i = 0; i < count(slots); ++i) map(body.args[i + 1], value_after(slots[i], args[0], carried));
      const Values next = rewrite_ops(body);
      Values yields;
      for (int i = 0; i < count(slots); ++i) {
        const Induction& slot = slots[i];
        if (slot.kind == Kind::Carried) yields.push_back(next[i]);
        if (slot.kind != Kind::ScalarSteps) continue;
        Value* step = slot.advance.total(*this, slot.step_type, [&](Value* v) { return mapped(broadcast_scalar(v)); });
        yields.push_back(apply(Fn::Add, {carried[slot.position], step}));
      }
      return yields;
    });
    Value* trips = mapped(op.operands[0]);
    const Values results = for_loop(trips, inits, solved);
    Value* trips_run = apply(Fn::Max, {trips, integer({i64}, 0)});
    for (int i = 0; i < count(slots); ++i) map(op.results[i], value_after(slots[i], trips_run, results));
  }

  Induction classify(const Op& loop, int index) {
    const Value* carried = loop.regions[0]->args[index + 1];
    Induction slot{.start = mapped(loop.operands[index + 1])};
    std::optional<Advance> advance = find_advance(carried, loop.regions[0]->yields[index]);
    if (!advance) return slot;
    slot.advance = std::move(*advance);
    slot.step_type = carried->type.with_dtype(carried->type.is_pointer() ? i64 : carried->type.dtype);
    const auto& addends = slot.advance.addends;
    if (slot.advance.is_even(loop)) {
      slot.kind = Kind::Even;
    } else if (std::all_of(addends.begin(), addends.end(), [](const auto& a) { return broadcast_scalar(a.value); })) {
      slot.kind = Kind::ScalarSteps;
      slot.step_type.shape.clear();
    }
    return slot;
  }

  /// The slot's value after `iterations`, when the new loop's slots hold `carried`.
  Value* value_after(const Induction& slot, Value* iterations, const Values& carried) {
    if (slot.kind == Kind::Carried) return carried[slot.position];
    if (slot.advance.addends.empty()) return slot.start;
    const Shape& shape = slot.start->type.shape;
    Value* offset = nullptr;
    if (slot.kind == Kind::Even) {
      Value* step = slot.advance.total(*this, slot.step_type, [&](Value* addend) { return mapped(addend); });
      offset = apply(Fn::Mul, {broadcast(cast(iterations, slot.step_type.dtype), shape), step});
    } else {
      offset = broadcast(carried[slot.position], shape);
    }
    return apply(slot.start->type.is_pointer() ? Fn::AddPtr : Fn::Add, {slot.start, offset});
  }
};

}  // namespace

Function solve_inductions(const Function& function) { return Inductions(function).run(); }

}  // namespace tw::passes
