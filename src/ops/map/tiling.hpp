// The choices that map and reduce make alike.
#pragma once

#include "ops/map/form.hpp"

namespace tw::ops {

inline bool is_gpu(Device device) { return device.compute_capability() != 0; }

/// Tiles of one size, whose widths differ by factors of 4.
struct TileFamily {
  int elements;
  int best_columns;  ///< The width to take if the extents allow.
  int warps;

  /// The tile nearest to the best that does not overhang those extents much more than any other.
  TileShape fit(std::int64_t rows, std::int64_t columns) const;
};

/// The elements of the tiles that cover those extents.
double covered(const TileShape& tile, std::int64_t rows, std::int64_t columns);

/// The least and the greatest size of an element among the tensors that move along `axis`.
std::pair<int, int> element_sizes(const Space& space, int axis);

/// Tells the form which strides along a tile's two axes are 0, 1 or 2, where that helps. `row_axis` may be -1.
void learn_steps(const Space& space, int column_axis, int row_axis, Form& form);

/// If every port with a unit stride has all its lines on 16 bytes, tells the form so. A reduction's outputs are exempt.
bool learn_alignment(const Space& space, Form& form);

}  // namespace tw::ops
