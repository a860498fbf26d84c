#include "network/tensors.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace tw::test {
namespace {

Dims strides_of(const Dims& shape, const Order& order, int padding) {
  std::vector<std::int64_t> strides(4);
  std::int64_t stride = 1;
  for (int i = 3; i >= 0; --i) {
    strides[order[i]] = stride;
    stride *= shape[order[i]] + (i == 3 ? padding : 0);
  }
  return strides;
}

}  // namespace

Tensor4::Tensor4(Device device, DType dtype, const Dims& shape, const Distribution& values, std::uint64_t seed,
                 const Order& order, int padding)
    : memory_(
          Tensor::filled(device, dtype, {strides_of(shape, order, padding)[order[0]] * shape[order[0]]}, values, seed)),
      view_(device, memory_.data(), dtype, shape, strides_of(shape, order, padding)),
      held_(memory_.to_vector<double>()) {}

double Tensor4::operator()(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t d) const {
  const std::int64_t* strides = view_.strides().begin();
  return held_[a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3]];
}

std::vector<double> Tensor4::fetch() {
  const std::vector<double> now = memory_.to_vector<double>();
  std::vector<double> elements;
  for (std::int64_t i = 0; i < view_.size(); ++i) {
    std::int64_t offset = 0;
    std::int64_t rest = i;
    for (int axis = 3; axis >= 0; rest /= extent(axis--)) offset += rest % extent(axis) * view_.strides()[axis];
    elements.push_back(held_[offset] = now[offset]);
  }
  EXPECT_TRUE(held_ == now) << "there is a NaN, or a write between the elements";
  return elements;
}

double relative_error(const std::vector<double>& got, const std::vector<double>& wanted) {
  double error = got.size() == wanted.size() ? 0 : INFINITY;
  double magnitude = 1e-3;
  for (std::size_t i = 0; i < std::min(got.size(), wanted.size()); ++i) {
    error = std::isnan(got[i]) ? INFINITY : std::max(error, std::abs(got[i] - wanted[i]));
    magnitude = std::max(magnitude, std::abs(wanted[i]));
  }
  return error / magnitude;
}

}  // namespace tw::test
