#include "cuda/lower/tensor_copy.hpp"

#include <algorithm>

namespace tw::cuda {

using ir::Fn;

TensorCopy::TensorCopy(RoleLowering& lowering, TensorAccess access, int box_inner, int box_outer, int swizzle_bytes)
    : lowering_(lowering), access_(std::move(access)) {
  access_.map.dimensions[0].box = box_inner;
  access_.map.dimensions[1].box = box_outer;
  access_.map.swizzle_bytes = swizzle_bytes;
  std::vector<TensorMapPlan>& maps = lowering.context.plan.tensor_maps;
  map_ = static_cast<int>(std::ranges::find(maps, access_.map) - maps.begin());
  if (map_ == count(maps)) maps.push_back(access_.map);
}

Operand TensorCopy::is_encoded() const {
  Emitter& emitter = lowering_.emitter;
  return emitter.apply(Fn::Ne, emitter.apply(Fn::And, emitter.special(thread::Special::ValidMaps), 1 << map_), 0);
}

Operand TensorCopy::is_possible(Whose whose) const {
  Emitter& emitter = lowering_.emitter;
  Operand possible = emitter.both(is_encoded(), lowering_.holds(access_.ranges, whose));
  possible = emitter.both(possible, lowering_.holds(access_.provisos, whose));
  for (const analysis::Atom& condition : access_.conditions)
    possible = emitter.both(possible, lowering_.scalar(condition.value, whose));
  return possible;
}

Operands TensorCopy::coordinates(Operand inner, Operand outer) const {
  Emitter& emitter = lowering_.emitter;
  const auto corner = [&](int dimension) { return lowering_.evaluate(access_.corner[dimension]); };
  Operands result = {emitter.apply(Fn::Add, emitter.cast(corner(0), i32), inner),
                     emitter.apply(Fn::Add, emitter.cast(corner(1), i32), outer)};
  if (count(access_.corner) > 2) {
    result.push_back(
        emitter.cast(emitter.apply(Fn::Shr, corner(2), ceil_log2(kVectorBytes / access_.map.element_bytes)), i32));
  }
  return result;
}

}  // namespace tw::cuda
