#include <unordered_set>

#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

bool has_effect(const Op& op) {
  return op.kind == OpKind::Load || op.kind == OpKind::InlinePtx ? op.attrs.is_volatile
                                                                 : !is_pure(op) && !is_control_flow(op);
}

class DeadCode : public Rewriter {
 public:
  explicit DeadCode(const Function& function) : Rewriter(function), live_values_(function.value_count()) {
    walk(function.body(), [&](const Op& op) {
      if (has_effect(op)) keep(&op);
    });
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      if (live_values_[value->id]) continue;
      live_values_[value->id] = true;
      keep(value->def != nullptr ? value->def : value->owner->parent);
      if (const std::optional<Slot> slot = slot_of(value)) {
        for (const Value* output : slot->outputs()) live_values_[output->id] = true;
        need(slot->inputs());
      }
    }
  }

 private:
  void need(const Values& values) { pending_.insert(pending_.end(), values.begin(), values.end()); }

  /// Keeps an operation and those round it. Of control flow that needs only what steers it.
  void keep(const Op* op) {
    for (; op != nullptr && live_ops_.insert(op).second; op = op->parent->parent) {
      if (op->kind == OpKind::While) {
        need(op->regions[0]->yields);
      } else if (is_control_flow(*op)) {
        need({op->operands[0]});
      } else {
        need(op->operands);
        for (const Block* region : op->regions) need(region->yields);
      }
    }
  }

  /// A list that ends with the slots of `op`, less the dead slots.
  Values live_part(const Op& op, const Values& list) const {
    const int leading = count(list) - count(op.results);
    Values kept;
    for (int i = 0; i < count(list); ++i) {
      if (i < leading || live_values_[op.results[i - leading]->id]) kept.push_back(list[i]);
    }
    return kept;
  }

  void rewrite(const Op& op) override {
    if (!live_ops_.contains(&op)) return;
    if (!is_control_flow(op)) return copy(op);
    std::vector<Block*> regions;
    for (const Block* old : op.regions) {
      const Values arguments = is_loop(op) ? live_part(op, old->args) : Values{};
      const bool is_condition = op.kind == OpKind::While && old == op.regions[0];
      regions.push_back(region(types_of(arguments), [&](const Values& args) {
        map(arguments, args);
        rewrite_ops(*old);
        return mapped(is_condition ? old->yields : live_part(op, old->yields));
      }));
    }
    const Values results = live_part(op, op.results);
    Values operands = mapped(is_loop(op) ? live_part(op, op.operands) : op.operands);
    map(results, create(op.kind, op.attrs, std::move(operands), types_of(results), std::move(regions)));
  }

  std::unordered_set<const Op*> live_ops_;
  std::vector<bool> live_values_;
  Values pending_;
};

}  // namespace

Function remove_dead_code(const Function& function) { return DeadCode(function).run(); }

}  // namespace tw::passes
