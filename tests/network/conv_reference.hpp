#pragma once

#include "network/tensors.hpp"
#include "tilewright/conv.hpp"

namespace tw::test {

/// A convolution and its gradients by the definition, in f64 and in row-major order, without the epilogue.
struct ConvReference {
  ConvReference(const Tensor4& x, const Tensor4& w, const Tensor4& dy, const Conv2dOptions& options);

  std::vector<double> y;
  std::vector<double> dx;
  std::vector<double> dw;
};

}  // namespace tw::test
