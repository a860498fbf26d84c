#include <algorithm>
#include <unordered_set>

#include "analysis/effects.hpp"
#include "analysis/index_analysis.hpp"
#include "ir/flow.hpp"

namespace tw::analysis {
namespace {

using namespace ir;

constexpr int kUnknown = -1;
using KnownOrigins = std::unordered_map<const Value*, std::vector<int>>;

/// The parameters from which a pointer may derive, and kUnknown if it may have been loaded or made from a number.
/// `known` keeps the answers, so that a chain of pointers is walked once.
const std::vector<int>& origins(const Value* pointer, KnownOrigins& known) {
  if (const auto answer = known.find(pointer); answer != known.end()) return answer->second;
  std::vector<int> found;
  std::vector<const Value*> line;  // Those that derive from one pointer each, up to the first fork, share the answer.
  std::unordered_set<const Value*> seen;
  std::vector<const Value*> pending = {pointer};
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    if (seen.size() == line.size() + 1 && pending.empty()) line.push_back(value);
    if (const auto answer = known.find(value); answer != known.end()) {
      found.insert(found.end(), answer->second.begin(), answer->second.end());
      continue;
    }
    const Op* op = value->def;
    const std::size_t before = pending.size();
    if (const std::optional<Slot> slot = slot_of(value)) {
      for (const Value* input : slot->inputs()) pending.push_back(input);
    } else if (op != nullptr && is_pure(*op) && op->regions.empty()) {
      for (const Value* operand : op->operands) {
        if (operand->type.is_pointer()) pending.push_back(operand);
      }
    }
    if (pending.size() > before) continue;
    found.push_back(op == nullptr && value->owner->parent == nullptr ? value->position : kUnknown);
  }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  for (const Value* value : line) known.emplace(value, found);
  return known.at(pointer);
}

}  // namespace

MemoryEffects memory_effects(const Function& function) {
  MemoryEffects effects{std::vector<Effect>(function.params.size())};
  KnownOrigins known;
  const auto note = [&](const Value* pointer, bool reads, bool writes) {
    for (const int origin : origins(pointer, known)) {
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
  const std::vector<int>& others = origins(second, origins_);
  for (const int a : origins(first, origins_)) {
    for (const int b : others) {
      if (a == b) return true;
      if (is_noalias(a) || is_noalias(b)) continue;
      if (a == kUnknown || b == kUnknown || !facts_.are_disjoint(a, b)) return true;
    }
  }
  return false;
}

}  // namespace tw::analysis
