// Tensors of any strides, seen on the host as rows of doubles.
#pragma once

#include <functional>
#include <random>

#include "tilewright/tensor.hpp"

namespace tw::test {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

/// How a tensor lies in its buffer.
struct Placement {
  std::vector<int> order;  ///< The axes from slowest to fastest. None means row-major.
  int padding = 0;         ///< Elements after each run along an axis.
  int offset = 0;
  int step = 1;  ///< The stride of the fastest axis, which may be negative.
};

class Array {
 public:
  /// Its elements are normal random numbers. With no `axis` the whole tensor is one row.
  Array(Device device, DType type, const Dims& shape, std::optional<int> axis, const Placement& placement,
        std::mt19937& random, double mean = 0, double spread = 1);

  const TensorView& view() const { return view_; }
  operator const TensorView&() const { return view_; }

  Rows rows() const;
  /// Changes each element, given its row and column.
  void edit(const std::function<double(int, int, double)>& change);
  /// Expects errors within rounding, and `slack` units of the arithmetic's precision. Nothing else may have changed.
  void expect(const Rows& expected, double slack) const;

 private:
  void upload();

  Tensor buffer_;
  TensorView view_;
  std::vector<double> initial_;
  std::vector<std::vector<std::int64_t>> places_;
};

}  // namespace tw::test
