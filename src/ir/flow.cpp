#include "ir/flow.hpp"

namespace tw::ir {

int loop_depth(const Op& op) {
  int depth = 0;
  for (const Op* outer = op.parent->parent; outer != nullptr; outer = outer->parent->parent)
    depth += is_loop(*outer) ? 1 : 0;
  return depth;
}

Values Slot::inputs() const {
  if (op->kind == OpKind::If) return {op->regions[0]->yields[index], op->regions[1]->yields[index]};
  return {op->operands[index + (op->kind == OpKind::For ? 1 : 0)], op->regions.back()->yields[index]};
}

Values Slot::outputs() const {
  Values values = {op->results[index]};
  if (op->kind == OpKind::If) return values;
  for (const Block* region : op->regions) values.push_back(region->args[index + (op->kind == OpKind::For ? 1 : 0)]);
  return values;
}

std::optional<Slot> slot_of(const Value* value) {
  const Op* op = value->def != nullptr ? value->def : value->owner->parent;
  if (op == nullptr || !is_control_flow(*op)) return std::nullopt;
  const int index = value->position - (value->def == nullptr && op->kind == OpKind::For ? 1 : 0);
  if (index < 0) return std::nullopt;
  return Slot{op, index};
}

Uses::Uses(const Function& function) : users_(function.value_count()) {
  walk(function.body(), [&](const Op& op) {
    for (const Value* operand : op.operands) users_[operand->id].push_back(&op);
    for (const Block* region : op.regions) {
      for (const Value* yielded : region->yields) users_[yielded->id].push_back(&op);
    }
  });
}

std::vector<bool> mark_backwards(const Function& function, Values roots,
                                 const std::function<Values(const Value&)>& follow) {
  std::vector<bool> marked(function.value_count());
  Values pending = std::move(roots);
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (marked[value->id]) continue;
    marked[value->id] = true;
    const std::optional<Slot> slot = slot_of(value);
    if (slot) {
      for (const Value* output : slot->outputs()) marked[output->id] = true;
    }
    for (Value* next : slot ? slot->inputs() : follow(*value)) pending.push_back(next);
  }
  return marked;
}

std::optional<std::vector<int>> axis_map(const Op& shape_op) {
  const Shape& from = shape_op.operands[0]->type.shape;
  const Shape& to = shape_op.result()->type.shape;
  std::vector<int> map(from.size(), -1);
  if (shape_op.kind != OpKind::Reshape) {
    for (int axis = 0; axis < count(from); ++axis) {
      const int source = shape_op.kind == OpKind::Permute ? shape_op.attrs.order[axis] : axis;
      if (from[source] != 1) map[source] = axis;
    }
    return map;
  }
  int next = 0;
  for (int axis = 0; axis < count(from); ++axis) {
    if (from[axis] == 1) continue;
    while (next < count(to) && to[next] == 1) ++next;
    if (next == count(to) || to[next] != from[axis]) return std::nullopt;
    map[axis] = next++;
  }
  return map;
}

}  // namespace tw::ir
