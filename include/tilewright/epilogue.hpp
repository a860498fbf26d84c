#pragma once

#include "tilewright/operand.hpp"

namespace tw {

/// A further result of an epilogue, such as the value before the activation, the sums of the rows, or amax.
struct EpilogueOutput {
  enum class Reduction { None, Sum, Max, Min };

  /// Over `acc` and the inputs, as the epilogue is.
  std::string expression;
  /// Of the main output's shape. With a reduction: of a shape that broadcasts to that, and each axis that it lacks or
  /// has once is reduced.
  TensorView tensor;
  Reduction reduction = Reduction::None;
};

}  // namespace tw
