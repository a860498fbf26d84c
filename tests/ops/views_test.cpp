#include "ops/views.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "helpers/errors.hpp"

namespace tw::ops {
namespace {

using test::error_of;
using testing::HasSubstr;

std::array<std::uint16_t, 1024> memory;

TensorView view(std::int64_t offset, const Dims& shape, const Dims& strides, DType type = u16) {
  return {Device::cpu(), memory.data() + 512 + offset, type, shape, strides};
}

std::set<std::int64_t> addresses_in(const TensorView& tensor) {
  std::set<std::int64_t> bytes;
  const int size = size_of(tensor.dtype());
  for (std::int64_t i = 0; i < tensor.size() * size; ++i) {
    const std::int64_t element = i / size;
    bytes.insert(
        reinterpret_cast<std::int64_t>(tensor.data()) + i % size +
        size * (element / tensor.shape()[1] * tensor.strides()[0] + element % tensor.shape()[1] * tensor.strides()[1]));
  }
  return bytes;
}

TEST(Views, OverlapIsExact) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution<std::int64_t>(low, high)(random); };
  const auto any_view = [&] {
    return view(draw(-9, 9), {draw(0, 4), draw(1, 4)}, {draw(-9, 9), draw(-3, 3)}, draw(0, 1) == 0 ? u8 : u16);
  };
  for (int trial = 0; trial < 3000; ++trial) {
    const TensorView a = any_view();
    const TensorView b = any_view();
    std::set<std::int64_t> both = addresses_in(a);
    std::set<std::int64_t> shared = addresses_in(b);
    both.merge(shared);
    ASSERT_EQ(overlap(a, b), !shared.empty()) << trial;
  }
}

TEST(Views, AnOutputMayNotRepeatAnAddress) {
  EXPECT_EQ(error_of([] { require_writable(view(0, {3, 4}, {-1, 3}), "d"); }), "no error");
  EXPECT_THAT(error_of([] { require_writable(view(0, {3, 4}, {0, 1}), "d"); }), HasSubstr("'d' is written"));
  EXPECT_THAT(error_of([] { require_writable(view(0, {3, 4}, {3, 1}), "d"); }), HasSubstr("overlap"));
}

TEST(Views, Broadcast) {
  EXPECT_EQ(broadcast_shape({5, 1, 3}, {7, 1}, "y"), Dims({5, 7, 3}));
  EXPECT_EQ(broadcast_to(view(0, {7, 1}, {2, 1}), {5, 7, 3}, "y").strides(), Dims({0, 2, 0}));
  EXPECT_THAT(error_of([] { broadcast_shape({5, 3}, {4}, "y"); }), HasSubstr("'y' has the shape [4]"));
}

}  // namespace
}  // namespace tw::ops
