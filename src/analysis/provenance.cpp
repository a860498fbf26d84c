#include "analysis/provenance.hpp"

#include <algorithm>
#include <utility>

#include "ir/flow.hpp"

namespace tw::analysis {

using namespace ir;

namespace {

std::vector<int> united(const std::vector<int>& a, const std::vector<int>& b) {
  std::vector<int> all;
  std::ranges::set_union(a, b, std::back_inserter(all));
  return all;
}

}  // namespace

Provenance::Provenance(const Function& function)
    : origins_(function.value_count()), distances_(function.value_count()) {
  for (const Value* param : function.body().args) add(param, {param->type.is_pointer() ? param->position : kUnknown});
  do {
    has_grown_ = false;
    visit(function.body());
  } while (has_grown_);
}

Values Provenance::carriers(const Op& op) const {
  if (op.results.empty() || size_of(op.result()->type.storage()) != 8 || is_float(op.result()->type.storage()))
    return {};
  if (op.is(Fn::Select)) return {op.operands[1], op.operands[2]};
  const bool moves = is_shape_op(op) || op.kind == OpKind::Gather || op.kind == OpKind::MultipleOf;
  if (moves || op.is(Fn::AddPtr) || op.is(Fn::Bitcast) || op.is(Fn::Cast)) return {op.operands[0]};
  if (!op.is(Fn::Add) && !op.is(Fn::Sub) && !op.is(Fn::And)) return {};
  // An address that is offset or aligned is still one. The difference of two is not.
  const bool left = may_be_address(op.operands[0]);
  const bool right = may_be_address(op.operands[1]);
  if (left == right || (right && op.is(Fn::Sub))) return {};
  return {op.operands[left ? 0 : 1]};
}

void Provenance::visit(const Block& block) {
  for (const Op* op : block.ops) {
    if (is_control_flow(*op)) {
      visit_control_flow(*op);
      continue;
    }
    const Values from = carriers(*op);
    for (const Value* carrier : from) add(op->result(), origins(carrier));
    for (const Value* result : from.empty() ? op->results : Values{}) add(result, {kUnknown});
    follow_distances(*op);
    note_escapes(*op, from);
  }
}

void Provenance::follow_distances(const Op& op) {
  if (!is_pure(op)) return;
  const bool is_distance = op.is(Fn::Sub) && may_be_address(op.operands[0]) && may_be_address(op.operands[1]);
  for (const Value* result : op.results) {
    for (const Value* operand : op.operands) {
      unite(distances_[result->id], distances_[operand->id]);
      if (is_distance) unite(distances_[result->id], origins(operand));
    }
  }
}

void Provenance::note_escapes(const Op& op, const Values& carried) {
  for (int i = is_access(op) ? 1 : 0; i < count(op.operands); ++i) {
    const Value* operand = op.operands[i];
    if (may_be_address(operand) && std::ranges::find(carried, operand) == carried.end())
      unite(escaped_, origins(operand));
  }
}

std::vector<int> Provenance::targets(const Value* pointer) const {
  std::vector<int> all = united(origins(pointer), distances_[pointer->id]);
  return all.empty() || all[0] == kUnknown ? united(all, escaped_) : all;
}

void Provenance::visit_control_flow(const Op& op) {
  const auto fill_slots = [&] {
    for (int index = 0; index < count(op.results); ++index) {
      const Slot slot{&op, index};
      for (const Value* input : slot.inputs()) {
        for (const Value* output : slot.outputs()) {
          add(output, origins(input));
          unite(distances_[output->id], distances_[input->id]);
        }
      }
    }
  };
  if (op.kind == OpKind::For) add(op.regions[0]->args[0], {kUnknown});
  fill_slots();
  for (const Block* region : op.regions) visit(*region);
  fill_slots();
}

void Provenance::unite(std::vector<int>& known, const std::vector<int>& more) {
  if (std::ranges::includes(known, more)) return;
  known = united(known, more);
  has_grown_ = true;
}

}  // namespace tw::analysis
