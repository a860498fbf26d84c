// Reductions and scans beyond one elementwise function. Mistakes are reported at the emitter's place. An `axis` is in
// range; an empty one means all the elements, in row-major order.
#pragma once

#include "front/emitter.hpp"

namespace tw::front {

/// `fn` is one that suits ir::Builder::reduce. Xor gives the exclusive or of integers.
ir::Value* reduce(Emitter& emit, ir::Value* tile, std::optional<int> axis, ir::Fn fn);

// With a user's function, which `combine` calls on scalars. The tiles are broadcast together. These refuse a function
// whose results differ in number or type from the tiles, that touches memory, or that uses a run-time value from
// outside. They turn its branches into selections, and copy in the constants that it uses.
ir::Values reduce_with(Emitter& emit, ir::Values tiles, std::optional<int> axis, const ir::Builder::Combiner& combine);
ir::Values scan_with(Emitter& emit, ir::Values tiles, int axis, bool reverse, const ir::Builder::Combiner& combine);

/// Applies a user's function of scalars to each element of the tiles, under the same rules.
ir::Values map_elements(Emitter& emit, ir::Values tiles, const std::function<ir::Values(const ir::Values&)>& function);

struct Extremum {
  ir::Value* value;  ///< Of the tile's element type.
  ir::Value* index;  ///< i32.
};

/// The greatest (`fn` is Max) or least (Min) element, and the lowest index that holds it. NaNs are passed over, unless
/// there is nothing else.
Extremum find_extremum(Emitter& emit, ir::Value* tile, std::optional<int> axis, ir::Fn fn);

/// An i32 tile of `bins` counts: how many integers of `tile`, of any rank, equal 0, 1, and so on. Others are not
/// counted, nor those where `mask`, a bool that broadcasts to the tile or null, is false.
ir::Value* histogram(Emitter& emit, ir::Value* tile, int bins, ir::Value* mask);

}  // namespace tw::front
