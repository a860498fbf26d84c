// Tensors of small whole numbers, on which products are exact, and the product worked out on the host.
#pragma once

#include <complex>
#include <random>

#include "helpers/devices.hpp"
#include "tilewright/gemm.hpp"

namespace tw::test {

using Number = std::complex<double>;
using Index = std::vector<std::int64_t>;

struct Placement {
  bool by_columns = false;
  int padding = 0;  ///< After each row, or column.
  int offset = 0;
  int step = 1;  ///< Between neighbours. It may be negative.
};

/// A view into a larger buffer, with a copy of that buffer on the host.
class Data {
 public:
  /// The values are from -bound to bound, or from 0 for an unsigned type.
  Data(Device device, DType type, const Index& shape, const Placement& placement = {}, int bound = 3);

  const TensorView& view() const { return view_; }
  operator const TensorView&() const { return view_; }
  /// The index may have further leading axes, and anything along an axis of one element.
  Number at(const Index& index) const;
  /// The sum along a row of this and a column of `right`.
  Number dot(const Index& start, const Data& right, const Index& right_start) const;
  /// Changes the copy on the host, with the rounding and saturation of a product's output.
  void set(const Index& index, Number value);
  void upload() const;
  /// Fails the test unless the whole buffer on the device is as on the host.
  void expect_uploaded(double tolerance = 0) const;
  std::vector<double> download() const;

 private:
  std::int64_t position(const Index& index) const;

  DType part_type_;
  int parts_;
  std::int64_t first_ = 0;
  std::vector<double> values_;
  Tensor buffer_;
  TensorView view_;
};

void for_each_index(const Dims& shape, const std::function<void(const Index&)>& visit);

/// The index with other last two coordinates.
Index moved(Index index, std::int64_t row, std::int64_t column);

/// The element of a b at `index`.
Number product_at(const Data& a, const Data& b, const Index& index);

/// Fails the test unless d holds these values, and the rest of its buffer is as it was.
void expect_result(Data& d, const std::function<Number(const Index&)>& expected, double tolerance = 0);
void expect_product(Data& d, const Data& a, const Data& b);

}  // namespace tw::test
