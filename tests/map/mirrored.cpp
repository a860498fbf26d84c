#include "map/mirrored.hpp"

#include <algorithm>
#include <numeric>

#include "ops/views.hpp"
#include "support/process.hpp"
#include "support/scalar.hpp"
#include "support/text.hpp"

namespace tw::test {
namespace {

constexpr std::int64_t kMargin = 256;

Dims strides_of(Device device, const Placement& placement) {
  return placement.strides.empty() ? TensorView(device, nullptr, u8, placement.shape).strides()
                                   : Dims(placement.strides);
}

/// The elements below the first, or with `upwards`, above it.
std::int64_t reach(const Index& shape, const Dims& strides, bool upwards) {
  std::int64_t sum = 0;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    if ((strides[axis] > 0) == upwards) sum += std::max<std::int64_t>(shape[axis] - 1, 0) * std::abs(strides[axis]);
  }
  return sum;
}

std::int64_t first_of(Device device, const Placement& placement) {
  return kMargin + placement.offset + reach(placement.shape, strides_of(device, placement), false);
}

}  // namespace

void for_each_index(const Dims& shape, const std::function<void(const Index&)>& visit) {
  if (std::ranges::count(shape, 0) > 0) return;
  Index index(shape.rank());
  for (int axis = 0; axis >= 0;) {
    visit(index);
    for (axis = shape.rank() - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
  }
}

Placement random_placement(const Index& shape, std::mt19937& random) {
  Placement placement{shape, Index(shape.size()), random() % 2 == 0 ? 0 : static_cast<std::int64_t>(random() % 40)};
  std::vector<std::size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random() % 3 == 0) {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
  }
  std::int64_t stride = pick(random, std::array{1, 1, 1, 1, 1, 1, 2, 3});
  for (const std::size_t axis : order) {
    placement.strides[axis] = random() % 10 == 0 ? -stride : stride;
    stride = stride * std::max<std::int64_t>(shape[axis], 1) + pick(random, std::array{0, 0, 0, 0, 1, 16});
  }
  return placement;
}

Mirrored::Mirrored(Device device, DType dtype, const Placement& placement, std::uint32_t seed)
    : buffer_(Tensor::empty(
          device, dtype,
          {first_of(device, placement) + reach(placement.shape, strides_of(device, placement), true) + kMargin})),
      view_(device, static_cast<char*>(buffer_.data()) + first_of(device, placement) * size_of(dtype), dtype,
            placement.shape, strides_of(device, placement)),
      image_(buffer_.size() * size_of(dtype)) {
  std::array<Bits, 15> values;
  for (int i = 0; i < 15; ++i)
    values[i] = from_double(dtype, is_unsigned(dtype) ? i : (dtype == boolean ? i % 2 : i - 7));
  std::minstd_rand random(seed + 1);
  for (std::size_t i = 0; i < image_.size(); i += size_of(dtype))
    write_scalar(dtype, &image_[i], values[random() % values.size()]);
  upload();
}

void Mirrored::upload() { buffer_.write(buffer_.device(), image_.data(), image_.size()); }

std::int64_t Mirrored::place_of(const Index& index) const {
  std::int64_t elements = 0;
  const std::int64_t* coordinates = index.data() + index.size() - view_.shape().rank();
  for (int axis = 0; axis < view_.shape().rank(); ++axis) {
    if (view_.shape()[axis] > 1) elements += coordinates[axis] * view_.strides()[axis];
  }
  return static_cast<char*>(view_.data()) - static_cast<char*>(buffer_.data()) + elements * size_of(view_.dtype());
}

double Mirrored::at(const Index& index) const {
  return to_double(view_.dtype(), read_scalar(view_.dtype(), &image_[place_of(index)]));
}

void Mirrored::expect(const Index& index, double value) {
  const DType type = view_.dtype();
  const Bits bits = is_float(type) ? from_double(type, value) : from_integer(type, static_cast<std::int64_t>(value));
  write_scalar(type, &image_[place_of(index)], bits);
}

void Mirrored::assign(const std::function<double(const Index&)>& value_at) {
  for_each_index(view_.shape(), [&](const Index& index) { expect(index, value_at(index)); });
  upload();
}

testing::AssertionResult Mirrored::matches(double relative_error) const {
  std::vector<std::uint8_t> found(image_.size());
  buffer_.read(buffer_.device(), found.data(), found.size());
  if (found == image_) return testing::AssertionSuccess();
  const DType type = view_.dtype();
  for (std::int64_t i = 0; i < std::ssize(found); i += size_of(type)) {
    const double got = to_double(type, read_scalar(type, &found[i]));
    const double wanted = to_double(type, read_scalar(type, &image_[i]));
    const bool is_near = std::isfinite(wanted) && std::abs(got - wanted) <= relative_error * std::abs(wanted);
    if (got == wanted || is_near || (std::isnan(got) && std::isnan(wanted))) continue;
    return testing::AssertionFailure() << describe(view_) << " has " << got << " instead of " << wanted
                                       << " at the offset " << (i - place_of(Index(Dims::kMaxRank))) / size_of(type);
  }
  return testing::AssertionSuccess();
}

std::string describe(const TensorView& view) {
  return fmt::format("{}{} with strides {}, {} bytes past a line", name_of(view.dtype()), to_string(view.shape()),
                     to_string(view.strides()), reinterpret_cast<std::uintptr_t>(view.data()) % 128);
}

int case_count(int usual) { return usual * parse_number<int>(environment("TILEWRIGHT_TEST_EFFORT")).value_or(1); }

}  // namespace tw::test
