#pragma once

#include "tilewright/reduce.hpp"

namespace tw::ops {

/// `reduce`, within the plan of an operator whose last kernel wrote `terms`.
void reduce_as_sequel(const Stream& stream, const TensorView& out, Reduction kind, const TensorView& terms,
                      const ReduceOptions& options);

}  // namespace tw::ops
