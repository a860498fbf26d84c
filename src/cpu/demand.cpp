#include "cpu/demand.hpp"

#include <algorithm>
#include <unordered_set>

namespace tw::cpu {
namespace {

using namespace ir;
using analysis::Poly;

std::optional<Poly> limit_of(Kernel& kernel, const Op& store, int axis, const Op& op) {
  for (const analysis::Bound& bound : kernel.analysis.mask(mask_of(store)).bounds) {
    bool is_usable = bound.axis == axis && bound.is_upper;
    for (const analysis::Term& term : bound.limit.terms()) {
      // Only a scalar of the kernel's own block has the same value at the store as it has here.
      for (const analysis::Atom& atom : term.factors) {
        is_usable &= block_of(atom.value)->parent == nullptr && kernel.is_available(atom.value, op);
      }
    }
    if (is_usable) return bound.limit;
  }
  return std::nullopt;
}

/// The tiles into which `user` passes each element of `tile` at its own coordinates. Empty if it does anything else.
std::optional<Values> successors(const Op& user, const Value* tile) {
  if (user.kind == OpKind::Elementwise) return user.results;
  if (user.kind == OpKind::Dot && user.operands[0] != tile && user.operands[1] != tile) return user.results;
  if (!is_control_flow(user)) return std::nullopt;
  Values reached;
  for (int index = 0; index < count(user.results); ++index) {
    const Slot slot{&user, index};
    const Values inputs = slot.inputs();
    if (std::find(inputs.begin(), inputs.end(), tile) == inputs.end()) continue;
    for (Value* output : slot.outputs()) reached.push_back(output);
  }
  return reached;
}

}  // namespace

std::optional<Poly> demanded_extent(Kernel& kernel, const Op& op, int axis) {
  std::optional<Poly> extent;
  std::unordered_set<const Value*> seen = {op.result()};
  std::vector<const Value*> pending = {op.result()};
  while (!pending.empty()) {
    const Value* tile = pending.back();
    pending.pop_back();
    for (const Op* user : kernel.uses.users(tile)) {
      if (user->kind == OpKind::Store && user->operands[0] != tile && mask_of(*user) != tile) {
        const std::optional<Poly> limit = limit_of(kernel, *user, axis, op);
        if (!limit || (extent && extent != limit)) return std::nullopt;
        extent = limit;
        continue;
      }
      const std::optional<Values> reached = successors(*user, tile);
      if (!reached) return std::nullopt;
      for (const Value* next : *reached) {
        if (seen.insert(next).second) pending.push_back(next);
      }
    }
  }
  return extent;
}

}  // namespace tw::cpu
