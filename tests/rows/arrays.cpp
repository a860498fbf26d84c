#include "rows/arrays.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

#include "support/bits.hpp"
#include "support/scalar.hpp"

namespace tw::test {
namespace {

constexpr int kGuard = 32;

struct Layout {
  std::vector<std::int64_t> strides;
  std::int64_t first = kGuard;
  std::int64_t size = 0;
};

Layout lay_out(const Dims& shape, const Placement& placement) {
  Layout layout{std::vector<std::int64_t>(shape.rank()), kGuard + placement.offset};
  std::int64_t stride = std::abs(placement.step);
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const int axis = placement.order.empty() ? i : placement.order[i];
    const bool is_reversed = i == shape.rank() - 1 && placement.step < 0 && shape[axis] > 0;
    layout.strides[axis] = is_reversed ? -stride : stride;
    if (is_reversed) layout.first += (shape[axis] - 1) * stride;
    stride = stride * shape[axis] + placement.padding;
  }
  layout.size = stride + placement.offset + 2 * kGuard;
  return layout;
}

double rounding_of(DType type) {
  if (type == f16) return 0x1p-11;
  if (type == bf16) return 0x1p-8;
  return type == f32 ? 0x1p-24 : 0x1p-53;
}

}  // namespace

Array::Array(Device device, DType type, const Dims& shape, std::optional<int> axis, const Placement& placement,
             std::mt19937& random, double mean, double spread)
    : buffer_(Tensor::empty(device, type, {lay_out(shape, placement).size})), view_(buffer_), initial_(buffer_.size()) {
  const Layout layout = lay_out(shape, placement);
  view_ = {device, static_cast<char*>(buffer_.data()) + layout.first * size_of(type), type, shape, layout.strides};
  std::vector<std::int64_t> starts = {layout.first};
  for (int each = 0; each < shape.rank(); ++each) {
    if (each == axis) continue;
    for (const std::int64_t start : std::exchange(starts, {})) {
      for (int i = 0; i < shape[each]; ++i) starts.push_back(start + i * layout.strides[each]);
    }
  }
  if (!axis) places_ = {starts};
  for (int row = 0; axis && row < count(starts); ++row) {
    places_.emplace_back();
    for (int i = 0; i < shape[*axis]; ++i) places_.back().push_back(starts[row] + i * layout.strides[*axis]);
  }
  // Whatever is read between the elements spoils the result.
  std::fill(initial_.begin(), initial_.end(), is_float(type) ? NAN : 77);
  std::normal_distribution<double> normal(mean, spread);
  edit([&](int, int, double) { return normal(random); });
}

void Array::edit(const std::function<double(int, int, double)>& change) {
  for (int row = 0; row < count(places_); ++row) {
    for (int column = 0; column < count(places_[row]); ++column) {
      double& element = initial_[places_[row][column]];
      element = change(row, column, element);
    }
  }
  upload();
}

void Array::upload() {
  const DType type = buffer_.dtype();
  std::vector<char> bytes(initial_.size() * size_of(type));
  for (std::size_t i = 0; i < initial_.size(); ++i)
    write_scalar(type, &bytes[i * size_of(type)], from_double(type, initial_[i]));
  buffer_.write(buffer_.device(), bytes.data(), bytes.size());
}

Rows Array::rows() const {
  const std::vector<double> all = buffer_.to_vector<double>();
  Rows rows;
  for (const auto& places : places_) {
    rows.emplace_back();
    for (const std::int64_t place : places) rows.back().push_back(all[place]);
  }
  return rows;
}

void Array::expect(const Rows& expected, double slack) const {
  const DType type = buffer_.dtype();
  std::vector<double> all = buffer_.to_vector<double>();
  ASSERT_EQ(expected.size(), places_.size());
  for (int row = 0; row < count(places_); ++row) {
    for (int column = 0; column < count(places_[row]); ++column) {
      const double got = std::exchange(all[places_[row][column]], NAN);
      const double wanted = expected[row].at(column);
      if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
      const double least = type == f16 ? 0x1p-24 : 0;
      const double allowed =
          2 * rounding_of(type) * std::abs(wanted) + slack * rounding_of(type == f64 ? f64 : f32) + least;
      ASSERT_NEAR(got, wanted, allowed) << "row " << row << ", column " << column;
    }
  }
  EXPECT_TRUE(std::all_of(all.begin(), all.end(), [](double value) { return std::isnan(value); })) << "a stray write";
}

}  // namespace tw::test
