// A tile of indices that passes through a loop or a branch is opaque to the index analysis, and takes registers. Most
// are one of a few formulas of scalars, plus a scalar. Then only those scalars need to pass.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::passes {
namespace {

using namespace ir;

constexpr int kMostFormulas = 3;
constexpr int kMostSteps = 24;

/// A tile as another, plus scalars.
struct Sum {
  Value* core;
  Values addends;
};

Value* repeated_scalar(const Value* value) {
  const Op* op = defined_by(value, OpKind::Broadcast);
  return op != nullptr && op->operands[0]->type.is_scalar() ? op->operands[0] : nullptr;
}

Sum split_addends(Value* value) {
  Sum sum{value, {}};
  while (defined_by(sum.core, Fn::Add) != nullptr || defined_by(sum.core, Fn::AddPtr) != nullptr) {
    const Values& in = sum.core->def->operands;
    const int side = repeated_scalar(in[1]) != nullptr || sum.core->type.is_pointer() ? 1 : 0;
    if (repeated_scalar(in[side]) == nullptr) break;
    sum.addends.push_back(repeated_scalar(in[side]));
    sum.core = in[1 - side];
  }
  return sum;
}

struct Formula {
  Value* result;
  std::vector<const Op*> steps;
  Values scalars;  ///< Those that it takes, and that are not at hand everywhere.
};

/// Slots that feed one another. Each carries in its place: which formula, the addend, and every formula's scalars.
struct Family {
  std::vector<Slot> slots;
  std::vector<Formula> formulas;
  bool has_addends = false;

  const Type& type() const { return formulas[0].result->type; }
  std::vector<Type> state() const {
    std::vector<Type> types = {{i32}, {type().is_pointer() ? i64 : type().dtype}};
    for (const Formula& formula : formulas) std::ranges::copy(types_of(formula.scalars), std::back_inserter(types));
    return types;
  }
};

class FamilyFinder {
 public:
  explicit FamilyFinder(const Function& function) {
    walk(function.body(), [&](const Op& op) {
      positions_.emplace(&op, count(positions_));
      if (!is_control_flow(op)) return;
      for (const Value* result : op.results) {
        if (!result->type.is_scalar() && !is_float(result->type.storage())) slots_.push_back({&op, result->position});
      }
    });
    for (const Slot& slot : slots_) {
      for (Value* input : slot.inputs()) {
        const std::optional<Slot> feeder = slot_of(split_addends(input).core);
        if (feeder) links_.insert({{result_of(slot), *feeder}, {result_of(*feeder), slot}});
      }
    }
  }

  std::deque<Family> find() {
    std::deque<Family> families;
    std::set<const Value*> seen;
    for (const Slot& first : slots_) {
      if (!seen.insert(result_of(first)).second) continue;
      Family family{{first}};
      for (int next = 0; next < count(family.slots); ++next) {
        for (auto [link, end] = links_.equal_range(result_of(family.slots[next])); link != end; ++link) {
          if (seen.insert(result_of(link->second)).second) family.slots.push_back(link->second);
        }
      }
      if (find_formulas(family)) families.push_back(std::move(family));
    }
    return families;
  }

 private:
  static const Value* result_of(const Slot& slot) { return slot.op->results[slot.index]; }

  bool find_formulas(Family& family) const {
    for (const Slot& slot : family.slots) {
      for (Value* input : slot.inputs()) {
        const Sum sum = split_addends(input);
        family.has_addends = family.has_addends || !sum.addends.empty();
        if (slot_of(sum.core) || std::ranges::count(family.formulas, sum.core, &Formula::result) > 0) continue;
        if (count(family.formulas) == kMostFormulas) return false;
        if (!trace(sum.core, family, family.formulas.emplace_back(Formula{sum.core}), 0)) return false;
      }
    }
    return !family.formulas.empty();
  }

  bool trace(Value* value, const Family& family, Formula& formula, int depth) const {
    const Op* op = value->def;
    const auto is_at_hand = [&](const Slot& slot) { return is_defined_before(value, *slot.op); };
    if (std::ranges::all_of(family.slots, is_at_hand) || std::ranges::count(formula.steps, op) > 0) return true;
    if (value->type.is_scalar()) {
      if (std::ranges::count(formula.scalars, value) == 0) formula.scalars.push_back(value);
      return true;
    }
    if (op == nullptr || !is_formula_step(*op) || count(formula.steps) + depth >= kMostSteps) return false;
    if (!std::ranges::all_of(op->operands, [&](Value* in) { return trace(in, family, formula, depth + 1); }))
      return false;
    formula.steps.push_back(op);
    return true;
  }

  bool is_defined_before(const Value* value, const Op& user) const {
    const Op* beside = &user;
    while (beside != nullptr && beside->parent != block_of(value)) beside = beside->parent->parent;
    return beside != nullptr && (value->def == nullptr || positions_.at(value->def) < positions_.at(beside));
  }

  std::map<const Op*, int> positions_;
  std::vector<Slot> slots_;
  std::multimap<const Value*, Slot> links_;
};

class FormulaCarrier : public Rewriter {
 public:
  explicit FormulaCarrier(const Function& function) : Rewriter(function), families_(FamilyFinder(function).find()) {
    for (const Family& family : families_) {
      for (const Slot& slot : family.slots) by_result_[slot.op->results[slot.index]] = &family;
    }
  }

 private:
  const Family* family_of(const Value* result) const {
    const auto found = by_result_.find(result);
    return found == by_result_.end() ? nullptr : found->second;
  }

  void rewrite(const Op& op) override {
    if (std::ranges::none_of(op.results, [&](const Value* result) { return family_of(result); })) return copy(op);
    const Values operands = is_loop(op) ? enter(op, op.operands) : mapped(op.operands);
    std::vector<Block*> regions;
    for (const Block* old : op.regions) {
      regions.push_back(region(is_loop(op) ? widened(op, old->args) : std::vector<Type>{}, [&](const Values& args) {
        if (is_loop(op)) leave(op, old->args, args);
        const Values yields = rewrite_ops(*old);
        return op.kind == OpKind::While && old == op.regions[0] ? yields : enter(op, old->yields);
      }));
    }
    set_loc(op.loc);
    leave(op, op.results, create(op.kind, op.attrs, operands, widened(op, op.results), regions));
  }

  // These take a list that ends with the slots of `op`.

  const Family* family_at(const Op& op, const Values& list, int position) const {
    const int slot = position - count(list) + count(op.results);
    return slot < 0 ? nullptr : family_of(op.results[slot]);
  }

  std::vector<Type> widened(const Op& op, const Values& list) const {
    std::vector<Type> types;
    for (int i = 0; i < count(list); ++i) {
      const Family* family = family_at(op, list, i);
      std::ranges::copy(family != nullptr ? family->state() : std::vector{list[i]->type}, std::back_inserter(types));
    }
    return types;
  }

  Values enter(const Op& op, const Values& list) {
    Values values;
    for (int i = 0; i < count(list); ++i) {
      const Family* family = family_at(op, list, i);
      std::ranges::copy(family != nullptr ? state_of(*family, list[i]) : Values{mapped(list[i])},
                        std::back_inserter(values));
    }
    return values;
  }

  void leave(const Op& op, const Values& list, const Values& values) {
    auto next = values.begin();
    for (int i = 0; i < count(list); ++i) {
      const Family* family = family_at(op, list, i);
      if (family != nullptr) states_[list[i]] = {next, next + count(family->state())};
      map(list[i], family != nullptr ? tile_of(*family, states_[list[i]]) : *next);
      next += family != nullptr ? count(family->state()) : 1;
    }
  }

  Values state_of(const Family& family, Value* input) {
    const Sum sum = split_addends(input);
    Values state = slot_of(sum.core) ? states_.at(sum.core) : Values{nullptr, constant(family.state()[1], 0)};
    for (int which = 0; which < count(family.formulas) && !slot_of(sum.core); ++which) {
      const Formula& formula = family.formulas[which];
      if (formula.result == sum.core) state[0] = integer({i32}, which);
      for (const Value* scalar : formula.scalars)
        state.push_back(formula.result == sum.core ? mapped(scalar) : constant(scalar->type, 0));
    }
    for (const Value* addend : sum.addends) state[1] = apply(Fn::Add, {state[1], mapped(addend)});
    return state;
  }

  Value* tile_of(const Family& family, const Values& state) {
    const Shape& shape = family.type().shape;
    auto scalar = state.begin() + 2;
    Value* tile = nullptr;
    for (int which = 0; which < count(family.formulas); ++which) {
      const Formula& formula = family.formulas[which];
      std::map<const Value*, Value*> own;
      const auto value_of = [&](const Value* old) { return own.contains(old) ? own[old] : mapped(old); };
      for (const Value* old : formula.scalars) own[old] = *scalar++;
      for (const Op* step : formula.steps) {
        Values operands;
        std::ranges::transform(step->operands, std::back_inserter(operands), value_of);
        own[step->result()] = create(step->kind, step->attrs, operands, types_of(step->results), {})[0];
      }
      Value* is_it = broadcast(apply(Fn::Eq, {state[0], integer({i32}, which)}), shape);
      tile = which == 0 ? value_of(formula.result) : select(is_it, value_of(formula.result), tile);
    }
    if (!family.has_addends) return tile;
    return apply(family.type().is_pointer() ? Fn::AddPtr : Fn::Add, {tile, broadcast(state[1], shape)});
  }

  std::deque<Family> families_;
  std::map<const Value*, const Family*> by_result_;
  std::map<const Value*, Values> states_;  ///< Of the values that leave slots.
};

}  // namespace

Function carry_formulas(const Function& function) { return FormulaCarrier(function).run(); }

}  // namespace tw::passes
