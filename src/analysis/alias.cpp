#include <algorithm>

#include "analysis/effects.hpp"
#include "analysis/order.hpp"

namespace tw::analysis {

using namespace ir;

constexpr int kUnknown = Provenance::kUnknown;

MemoryEffects memory_effects(const Function& function) {
  MemoryEffects effects{std::vector<Effect>(function.params.size())};
  const Provenance provenance(function);
  const auto note = [&](const Value* pointer, bool reads, bool writes) {
    for (const int origin : provenance.targets(pointer)) {
      Effect& effect = origin == kUnknown ? effects.elsewhere : effects.of_params[origin];
      effect.reads |= reads;
      effect.writes |= writes;
    }
  };
  walk(function.body(), [&](const Op& op) {
    if (is_access(op)) note(op.operands[0], op.kind != OpKind::Store, op.kind != OpKind::Load);
    if (op.kind != OpKind::InlinePtx) return;
    for (const Value* operand : op.operands) {
      if (operand->type.is_pointer()) note(operand, true, op.attrs.is_volatile);
    }
    // It may also have been given an address as a number.
    if (op.attrs.is_volatile && op.attrs.text.find('[') != std::string::npos) effects.elsewhere.writes = true;
  });
  return effects;
}

const Provenance& IndexAnalysis::provenance_of(const Value* value) {
  if (!provenance_ || !provenance_->knows(value)) provenance_.emplace(function_);
  return *provenance_;
}

bool IndexAnalysis::may_alias(const Value* first, const Value* second) {
  const auto is_noalias = [&](int origin) { return origin != kUnknown && function_.params[origin].noalias; };
  const std::vector<int> others = provenance_of(second).targets(second);
  for (const int a : provenance_of(first).targets(first)) {
    for (const int b : others) {
      if (a == b) return true;
      if (is_noalias(a) || is_noalias(b)) continue;
      if (a == kUnknown || b == kUnknown || !facts_.are_disjoint(a, b)) return true;
    }
  }
  return false;
}

AccessOrder::AccessOrder(const Function& function, const Uses& uses, IndexAnalysis& analysis) : analysis_(analysis) {
  bool reads_atomics = false;
  bool acquires = false;
  walk(function.body(), [&](const Op& op) {
    if (is_write(op)) writes_.push_back(&op);
    may_wait_ = may_wait_ || op.attrs.is_volatile;
    reads_atomics = reads_atomics || (op.kind == OpKind::Atomic && !uses.users(op.result()).empty());
    acquires = acquires || orders_memory(op);
  });
  may_wait_ = may_wait_ || (reads_atomics && acquires);
}

bool AccessOrder::reads_constants(const Op& load) const {
  return !may_wait_ && std::ranges::none_of(writes_, [&](const Op* write) {
    return analysis_.may_alias(write->operands[0], load.operands[0]);
  });
}

bool AccessOrder::may_pass(const Op& load, const Op& other) const {
  if (orders_memory(other)) return reads_constants(load);
  return !is_write(other) || !analysis_.may_alias(other.operands[0], load.operands[0]);
}

}  // namespace tw::analysis
