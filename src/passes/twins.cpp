#include "passes/twins.hpp"

#include "ir/flow.hpp"

namespace tw::passes {

using namespace ir;

Value* TwinRewriter::twin(const Value* value) {
  return twins_[value->id] != nullptr ? twins_[value->id] : default_twin(value);
}

Values TwinRewriter::twins(const Values& values) {
  Values all;
  for (const Value* value : values) all.push_back(twin(value));
  return all;
}

void TwinRewriter::copy_with_twins(const Op& op) {
  std::vector<int> slots;
  for (const Value* result : op.results) {
    if (needs_twin(result)) slots.push_back(result->position);
  }
  // Every list of a slot's values ends with the slots, so they are found from its end.
  const auto twinned = [&](const Values& list) {
    Values chosen;
    for (const int slot : slots) chosen.push_back(list[count(list) - count(op.results) + slot]);
    return chosen;
  };
  const auto widened_types = [&](const Values& list) {
    std::vector<Type> types = types_of(list);
    for (const Value* value : twinned(list)) types.push_back(value->type.with_dtype(twin_type_));
    return types;
  };
  const auto with_twins = [&](const Values& list) {
    Values values = mapped(list);
    for (const Value* value : twinned(list)) values.push_back(twin(value));
    return values;
  };
  const auto bind = [&](const Values& list, const Values& replacements) {
    map(list, replacements);
    int next = count(list);
    for (const Value* value : twinned(list)) twins_[value->id] = replacements[next++];
  };

  std::vector<Block*> regions;
  for (const Block* old : op.regions) {
    const bool is_condition = op.kind == OpKind::While && old == op.regions[0];
    regions.push_back(region(is_loop(op) ? widened_types(old->args) : std::vector<Type>{}, [&](const Values& args) {
      if (is_loop(op)) bind(old->args, args);
      rewrite_ops(*old);
      return is_condition ? mapped(old->yields) : with_twins(old->yields);
    }));
  }
  Values operands = is_loop(op) ? with_twins(op.operands) : mapped(op.operands);
  bind(op.results, create(op.kind, op.attrs, std::move(operands), widened_types(op.results), std::move(regions)));
}

}  // namespace tw::passes
