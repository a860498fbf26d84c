// One call of each operator, for the tests of what all of them share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tilewright/tensor.hpp"

namespace tw::test {

using Tensors = std::vector<TensorView>;

struct OperatorCase {
  struct Shape {
    Dims dims;
    DType dtype = f32;
  };

  /// Seeded inputs, and outputs of zeros, which start `shift` elements into their memory. Only the size `n` varies.
  Tensors tensors(Device device, std::int64_t n, int shift = 0) const;
  /// Runs it on those, and gives all of their elements.
  std::vector<double> results(Device device, std::int64_t n, int shift = 0) const;

  std::string name;
  int outputs;  ///< They come first.
  std::function<std::vector<Shape>(std::int64_t n)> shapes;
  /// The call, with its options made.
  std::function<std::function<void(const Stream&)>(const Tensors&)> bind;
};

const std::vector<OperatorCase>& every_operator();

std::vector<double> elements_of(const Tensors& tensors);

}  // namespace tw::test
