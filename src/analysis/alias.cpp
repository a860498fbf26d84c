#include "analysis/effects.hpp"
#include "analysis/index_analysis.hpp"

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

bool IndexAnalysis::may_alias(const Value* first, const Value* second) {
  const auto is_noalias = [&](int origin) { return origin != kUnknown && function_.params[origin].noalias; };
  if (!provenance_ || !provenance_->knows(first) || !provenance_->knows(second)) provenance_.emplace(function_);
  const std::vector<int> others = provenance_->targets(second);
  for (const int a : provenance_->targets(first)) {
    for (const int b : others) {
      if (a == b) return true;
      if (is_noalias(a) || is_noalias(b)) continue;
      if (a == kUnknown || b == kUnknown || !facts_.are_disjoint(a, b)) return true;
    }
  }
  return false;
}

}  // namespace tw::analysis
