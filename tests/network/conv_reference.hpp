#pragma once

#include "network/tensors.hpp"
#include "tilewright/conv.hpp"

namespace tw::test {

/// By the definition, in f64 and in row-major order, without the epilogue.
std::vector<double> convolve(const Tensor4& x, const Tensor4& w, const Conv2dOptions& options);

}  // namespace tw::test
