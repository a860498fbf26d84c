#include "analysis/varying_axes.hpp"

#include <utility>

#include "ir/flow.hpp"

namespace tw::analysis {

using namespace ir;

std::vector<unsigned> varying_axes(const Function& function) {
  std::vector<unsigned> axes(function.value_count());
  const auto of_result = [&](const Op& op, const std::optional<Slot>& slot, const Shape& shape) {
    unsigned found = 0;
    if (slot || op.kind == OpKind::Broadcast || op.kind == OpKind::Elementwise) {
      for (const Value* input : slot ? slot->inputs() : op.operands) found |= axes[input->id];
    } else {
      for (int axis = 0; axis < count(shape); ++axis) found |= shape[axis] > 1 ? 1U << axis : 0;
    }
    return found;
  };
  // A carried tile is taken to be uniform until something that enters it is not.
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    walk(function.body(), [&](const Op& op) {
      for (const Value* result : op.results) {
        const std::optional<Slot> slot = slot_of(result);
        const unsigned found = of_result(op, slot, result->type.shape);
        if (found == axes[result->id]) continue;
        has_grown = true;
        for (const Value* output : slot ? slot->outputs() : Values{op.results[result->position]})
          axes[output->id] = found;
      }
    });
  }
  return axes;
}

}  // namespace tw::analysis
