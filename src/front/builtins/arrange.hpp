// Operations that put a tile's elements in another order. An `axis` is from 0 to the rank, less one: the caller has
// checked that. Other mistakes are reported at the emitter's place. Extents need not be powers of two.
#pragma once

#include <array>

#include "front/emitter.hpp"

namespace tw::front {

/// Result axis i is axis `order[i]` of `tile`. Refuses an order that is no permutation of the axes.
ir::Value* permute(Emitter& emit, ir::Value* tile, const std::vector<int>& order);

ir::Value* flip(Emitter& emit, ir::Value* tile, int axis);

/// Broadcasts values of one element type together, and puts them side by side along a new last axis.
ir::Value* stack(Emitter& emit, ir::Values parts);
ir::Value* join(Emitter& emit, ir::Value* a, ir::Value* b);

/// Undoes `join`.
std::array<ir::Value*, 2> split(Emitter& emit, ir::Value* pairs);

/// As `join`, but the elements of `a` and `b` alternate along the last axis, which doubles.
ir::Value* interleave(Emitter& emit, ir::Value* a, ir::Value* b);

/// `a` and then `b` along `axis`. They have one element type, and match on the other axes.
ir::Value* concatenate(Emitter& emit, ir::Value* a, ir::Value* b, int axis);

/// The first `keep` elements along `axis` once it is sorted; all of them by default. A NaN counts as greater than any
/// number, and -0 as less than +0.
ir::Value* sort(Emitter& emit, ir::Value* tile, int axis, bool descending, std::optional<int> keep = std::nullopt);

/// The i32 coordinates of the elements that `sort` keeps. Among equal elements the lowest comes first.
ir::Value* argsort(Emitter& emit, ir::Value* tile, int axis, bool descending, std::optional<int> keep = std::nullopt);

}  // namespace tw::front
