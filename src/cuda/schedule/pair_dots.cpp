// A product that is scaled before it is summed cannot stay in flight, and the tensor cores idle while it is scaled. So
// an iteration starts the dots of two, and scales the first beside the second:
//
//   for i: dot(i); rest(i)      becomes      for i by 2: dot(i); dot(i + 1); rest(i); rest(i + 1)
#include <algorithm>
#include <set>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The loop's only dot, and what it takes from the rings. Empty unless that is all that it takes.
std::set<const Op*> find_head(const Op& loop, const Target& target) {
  const Block& body = *loop.regions[0];
  const auto is_plain = [](const Op* op) {
    return is_formula_step(*op) || op->kind == OpKind::Dot || (op->kind == OpKind::Load && !op->attrs.is_volatile) ||
           is<action::Await, action::View, action::Release>(op);
  };
  const auto dot = std::ranges::find(body.ops, OpKind::Dot, &Op::kind);
  if (std::ranges::count(body.ops, OpKind::Dot, &Op::kind) != 1 || !std::ranges::all_of(body.ops, is_plain)) return {};
  if (!can_be_launched(**dot, target) || constant_bits((*dot)->operands[2]) != Bits{0}) return {};
  std::set<const Op*> head = {*dot};
  for (Values pending = (*dot)->operands; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (block_of(value) != &body) continue;
    const Op* op = value->def;
    if (op == nullptr || (op->kind != OpKind::Permute && !is<action::Await, action::View>(op))) return {};
    if (head.insert(op).second) pending.insert(pending.end(), op->operands.begin(), op->operands.end());
  }
  return head;
}

class DotPairer : public Rewriter {
 public:
  DotPairer(const Function& function, const Target& target) : Rewriter(function), target_(target) {}

 private:
  void rewrite(const Op& op) override {
    const std::set<const Op*> head = op.kind == OpKind::For ? find_head(op, target_) : std::set<const Op*>{};
    if (head.empty()) return copy(op);
    const auto number = [&](std::int64_t value) { return integer({i64}, value); };
    Value* trips = apply(Fn::Max, {mapped(op.operands[0]), number(0)});
    const Block& body = *op.regions[0];
    Block* pair = region(types_of(body.args), [&](const Values& args) {
      return iterate(body, head, apply(Fn::Mul, {args[0], number(2)}), 2, {args.begin() + 1, args.end()});
    });
    Block* last = region(types_of(body.args), [&](const Values& args) {
      return iterate(body, head, apply(Fn::Sub, {trips, number(1)}), 1, {args.begin() + 1, args.end()});
    });
    set_loc(op.loc);
    const Values inits = mapped(Values(op.operands.begin() + 1, op.operands.end()));
    const Values paired = for_loop(apply(Fn::Shr, {trips, number(1)}), inits, pair);
    map(op.results, for_loop(apply(Fn::And, {trips, number(1)}), paired, last));
  }

  Values iterate(const Block& body, const std::set<const Op*>& head, Value* first, int iterations, Values carried) {
    Values started;
    for (const Op* op : body.ops) {
      if (head.contains(op)) started.push_back(op->result());
    }
    std::vector<Values> by_iteration;
    for (int i = 0; i < iterations; ++i) {
      copy_if(body, [&](const Op* op) { return head.contains(op); });
      by_iteration.push_back(mapped(started));
    }
    for (int i = 0; i < iterations; ++i) {
      map(started, by_iteration[i]);
      carried.insert(carried.begin(), apply(Fn::Add, {first, integer({i64}, i)}));
      map(body.args, carried);
      copy_if(body, [&](const Op* op) { return !head.contains(op); });
      carried = mapped(body.yields);
    }
    return carried;
  }

  void copy_if(const Block& body, const std::function<bool(const Op*)>& is_wanted) {
    for (const Op* op : body.ops) {
      set_loc(op->loc);
      if (is_wanted(op)) copy(*op);
    }
  }

  const Target& target_;
};

}  // namespace

bool has_scaled_dot(const Pipeline& pipeline, const Target& target) {
  const std::vector<Op*>& ops = pipeline.loop->regions.back()->ops;
  const auto dot = std::ranges::find(ops, OpKind::Dot, &Op::kind);
  return pipeline.loop->kind == OpKind::For && std::ranges::count(ops, OpKind::Dot, &Op::kind) == 1 &&
         constant_bits((*dot)->operands[2]) == Bits{0} && multiplies_stages(pipeline, DotUnit::Wgmma, target);
}

Function pair_scaled_dots(const Function& consumer, const Target& target) {
  return passes::remove_dead_code(DotPairer(consumer, target).run());
}

}  // namespace tw::cuda
