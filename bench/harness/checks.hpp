// Checks of results. Each throws if the result is wrong, and a NaN is always wrong. Tensors are contiguous.
#pragma once

#include "tilewright/tensor.hpp"

namespace tw::bench {

/// An error passes if it is at most absolute + relative * |expected|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// The gap between 1 and the next value of a float type: twice the largest relative error of rounding to it.
double epsilon_of(DType type);

void fill_with_nan(const Stream& stream, const TensorView& tensor);

/// `count` elements from `first`, in memory order.
TensorView slice(const TensorView& tensor, std::int64_t first, std::int64_t count);

/// `count` numbers below `limit`, or all of them if there are fewer: the first, the last, and others at random.
std::vector<std::int64_t> sample_below(std::int64_t limit, int count);

/// One element, on the host. `index` is for the message.
void check_element(std::int64_t index, double got, double expected, Tolerance tolerance);

/// Every element, by a kernel on the tensors' device. Comparing a tensor with itself finds what was never written.
void check_on_device(const Stream& stream, const TensorView& got, const TensorView& expected, Tolerance tolerance = {});

/// Sampled runs of z against x + y, and all of z for NaN.
void check_add(const Stream& stream, const TensorView& z, const TensorView& x, const TensorView& y);

/// Sampled rows of y against the softmax of those of x, and all of y for NaN.
void check_softmax(const Stream& stream, const TensorView& y, const TensorView& x);

}  // namespace tw::bench
