// Tensors of four axes with their elements at hand, for the references.
#pragma once

#include <vector>

#include "tilewright/tensor.hpp"

namespace tw::test {

using Order = std::array<int, 4>;  ///< Axes from the slowest in memory to the fastest.

class Tensor4 {
 public:
  /// Drawn from `values`. The fastest axis is followed by `padding` elements that belong to no one.
  Tensor4(Device device, DType dtype, const Dims& shape, const Distribution& values, std::uint64_t seed,
          const Order& order = {0, 1, 2, 3}, int padding = 0);

  const TensorView& view() const { return view_; }
  std::int64_t extent(int axis) const { return view_.shape()[axis]; }
  /// As it was when made, or at the last `fetch`.
  double operator()(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) const;

  /// Reads the device's elements again, in row-major order, and fails the test if any padding has changed.
  std::vector<double> fetch();

 private:
  Tensor memory_;
  TensorView view_;
  std::vector<double> held_;
};

/// The greatest difference over the greatest magnitude that is wanted, or infinity if there is a NaN.
double relative_error(const std::vector<double>& got, const std::vector<double>& wanted);

}  // namespace tw::test
