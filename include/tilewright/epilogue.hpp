#pragma once

#include "tilewright/reduce.hpp"

namespace tw {

/// A further result of an epilogue, such as the value before the activation, the sums of the rows, or amax.
struct EpilogueOutput {
  /// Over `acc` and the inputs, as the epilogue is.
  std::string expression;
  /// Of the main output's shape. With a reduction: of a shape that broadcasts to that, and each axis that it lacks or
  /// has once is reduced.
  TensorView tensor;
  /// Sum, Min, Max, NanMin or NanMax.
  std::optional<Reduction> reduction;
};

}  // namespace tw
