#include "gemm/matrices.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/scalar.hpp"

namespace tw::test {
namespace {

constexpr int kMargin = 64;

Index strides_for(const Index& shape, const Placement& placement) {
  Index order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (placement.by_columns && order.size() > 1) std::swap(order[0], order[1]);
  Index strides(shape.size());
  std::int64_t stride = std::abs(placement.step);
  for (const std::int64_t axis : order) {
    const bool is_fastest = axis == order.front();
    strides[axis] = is_fastest ? placement.step : stride;
    stride = stride * shape[axis] + (is_fastest ? placement.padding : 0);
  }
  return strides;
}

std::int64_t reach_of(const Index& shape, const Index& strides, int sign) {
  std::int64_t reach = 0;
  for (int axis = 0; axis < count(shape); ++axis) {
    reach += std::max<std::int64_t>(0, shape[axis] - 1) * std::max<std::int64_t>(0, sign * strides[axis]);
  }
  return reach;
}

}  // namespace

Data::Data(Device device, DType type, const Index& shape, const Placement& placement, int bound)
    : part_type_(real_type_of(type)),
      parts_(is_complex(type) ? 2 : 1),
      first_(kMargin + placement.offset + reach_of(shape, strides_for(shape, placement), -1)),
      values_(parts_ * (first_ + reach_of(shape, strides_for(shape, placement), 1) + kMargin)),
      buffer_(Tensor::empty(device, part_type_, {count(values_)})),
      view_(device, static_cast<char*>(buffer_.data()) + first_ * size_of(type), type, shape,
            strides_for(shape, placement)) {
  std::minstd_rand random(values_.size() * 31 + static_cast<int>(type) + placement.offset);
  const int least = is_unsigned(type) ? 0 : -bound;
  for (double& value : values_) value = least + static_cast<int>(random() % (bound - least + 1));
  upload();
}

std::int64_t Data::position(const Index& index) const {
  std::int64_t offset = first_;
  const int rank = view_.shape().rank();
  for (int axis = 0; axis < rank; ++axis) {
    if (view_.shape()[axis] != 1) offset += index[count(index) - rank + axis] * view_.strides()[axis];
  }
  return offset * parts_;
}

Number Data::at(const Index& index) const {
  const std::int64_t place = position(index);
  return {values_[place], parts_ == 2 ? values_[place + 1] : 0};
}

void Data::set(const Index& index, Number value) {
  for (int part = 0; part < parts_; ++part) {
    double number = part == 0 ? value.real() : value.imag();
    if (is_integer(part_type_)) {
      const double values = std::ldexp(1, bits_of(part_type_));
      const double least = is_signed(part_type_) ? -values / 2 : 0;
      number = std::clamp(std::nearbyint(number), least, least + values - 1);
    }
    values_[position(index) + part] = to_double(part_type_, from_double(part_type_, number));
  }
}

void Data::upload() const {
  const std::size_t size = size_of(part_type_);
  std::vector<char> bytes(values_.size() * size);
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Bits bits = from_double(part_type_, values_[i]);
    std::memcpy(&bytes[i * size], &bits, size);
  }
  buffer_.write(buffer_.device(), bytes.data(), bytes.size());
}

std::vector<double> Data::download() const {
  buffer_.device().synchronize();
  return buffer_.to_vector<double>();
}

void Data::expect_uploaded(double tolerance) const {
  const std::vector<double> got = download();
  for (int i = 0; i < count(got); ++i) {
    if (got[i] == values_[i] || (std::isnan(got[i]) && std::isnan(values_[i]))) continue;
    if (std::abs(got[i] - values_[i]) <= tolerance * (1 + std::abs(values_[i]))) continue;
    FAIL() << "element " << i / parts_ - first_ << " from the view's first is " << got[i] << ", not " << values_[i];
  }
}

void for_each_index(const Dims& shape, const std::function<void(const Index&)>& visit) {
  const std::int64_t size = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
  Index index(shape.rank());
  for (std::int64_t i = 0; i < size; ++i) {
    visit(index);
    for (int axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

Index moved(Index index, std::int64_t row, std::int64_t column) {
  index.end()[-2] = row;
  index.back() = column;
  return index;
}

Number product_at(const Data& a, const Data& b, const Index& index) {
  return a.dot(moved(index, index.end()[-2], 0), b, moved(index, 0, index.back()));
}

Number Data::dot(const Index& start, const Data& right, const Index& right_start) const {
  const std::int64_t depth = view_.shape().end()[-1];
  const std::int64_t step = parts_ * view_.strides().end()[-1];
  const std::int64_t right_step = right.parts_ * right.view_.strides().end()[-2];
  const double* x = &values_[position(start)];
  const double* y = &right.values_[right.position(right_start)];
  double real = 0;
  double imaginary = 0;
  for (std::int64_t k = 0; k < depth; ++k, x += step, y += right_step) {
    real += x[0] * y[0];
    if (parts_ == 1) continue;
    real -= x[1] * y[1];
    imaginary += x[0] * y[1] + x[1] * y[0];
  }
  return {real, imaginary};
}

void expect_result(Data& d, const std::function<Number(const Index&)>& expected, double tolerance) {
  for_each_index(d.view().shape(), [&](const Index& index) { d.set(index, expected(index)); });
  d.expect_uploaded(tolerance);
}

void expect_product(Data& d, const Data& a, const Data& b) {
  expect_result(d, [&](const Index& index) { return product_at(a, b, index); });
}

}  // namespace tw::test
