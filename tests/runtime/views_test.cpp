#include <gmock/gmock.h>

#include <random>

#include "helpers/errors.hpp"
#include "tilewright/error.hpp"
#include "tilewright/tensor.hpp"

namespace tw {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

/// Where the elements lie in `memory`, in row-major order.
std::vector<std::int64_t> places(const TensorView& view, const Tensor& memory) {
  if (view.shape().rank() == 0) return {static_cast<char*>(view.data()) - static_cast<char*>(memory.data())};
  std::vector<std::int64_t> all;
  for (std::int64_t index = 0; index < view.shape()[0]; ++index) {
    for (const std::int64_t place : places(view.select(0, index), memory)) all.push_back(place);
  }
  return all;
}

TEST(Views, ReachTheElementsThatNumPyWould) {
  const Tensor x = Tensor::empty(Device::cpu(), u8, {3, 4});
  EXPECT_THAT(places(x.slice(1, 1, 4, 2), x), ElementsAre(1, 3, 5, 7, 9, 11));
  EXPECT_THAT(places(x.slice(-2, -1, 3), x), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(places(x.select(1, -1), x), ElementsAre(3, 7, 11));
  EXPECT_THAT(places(x.transpose().slice(0, 0, 2), x), ElementsAre(0, 4, 8, 1, 5, 9));
  EXPECT_THAT(places(x.select(1, 0).broadcast({2, 3}), x), ElementsAre(0, 4, 8, 0, 4, 8));
  EXPECT_EQ(x.reshape({2, -1, 3}).shape(), Dims({2, 2, 3}));
  EXPECT_EQ(x.slice(0, 3, 3).reshape({5, 0}).size(), 0);
  EXPECT_EQ(x.select(0, 0).owner(), x.owner());
}

TEST(Views, ThatDoNotExistSayWhy) {
  const Tensor x = Tensor::empty(Device::cpu(), u8, {3, 4});
  EXPECT_THAT(error_of([&] { x.slice(1, 2, 5); }), HasSubstr("from 2 to 5 is not within axis 1 of the shape [3, 4]"));
  EXPECT_THAT(error_of([&] { x.slice(1, 0, 4, 0); }), HasSubstr("must be positive"));
  EXPECT_THAT(error_of([&] { x.select(0, 3); }), HasSubstr("the index 3"));
  EXPECT_THAT(error_of([&] { x.transpose(0, 2); }), HasSubstr("the axis 2"));
  EXPECT_THAT(error_of([&] { x.reshape({5, -1}); }), HasSubstr("cannot have the shape [5, -1]"));
  EXPECT_THAT(error_of([&] { x.reshape({-1, -1}); }), HasSubstr("cannot have the shape"));
  EXPECT_THAT(error_of([&] { x.transpose().reshape({12}); }), HasSubstr("copy it first"));
  EXPECT_THAT(error_of([&] { x.broadcast({2, 4}); }), HasSubstr("does not broadcast to [2, 4]"));
}

/// The only strides that could do are those from the first element to its neighbours.
bool strides_can_describe(const std::vector<std::int64_t>& wanted, const std::vector<std::int64_t>& shape) {
  for (std::int64_t element = 0; element < std::ssize(wanted); ++element) {
    std::int64_t place = wanted[0], step = 1;
    for (auto extent = shape.rbegin(); extent != shape.rend(); step *= *extent++) {
      if (*extent > 1) place += element / step % *extent * (wanted[step] - wanted[0]);
    }
    if (place != wanted[element]) return false;
  }
  return true;
}

TEST(Views, AreReshapedWheneverStridesCanDescribeTheResult) {
  std::mt19937 random(1);
  const auto below = [&](std::int64_t end) { return static_cast<int>(random() % end); };
  const Tensor memory = Tensor::empty(Device::cpu(), u8, {4, 6, 1, 4});
  int reshaped = 0;
  for (int round = 0; round < 2000; ++round) {
    TensorView view = memory;
    for (int change = below(3); change > 0; --change) {
      const int axis = below(4), first = below(view.shape()[axis]);
      view = below(2) == 0 ? view.transpose(axis, below(4)) : view.slice(axis, first, view.shape()[axis], 1 + below(2));
    }
    std::vector<std::int64_t> shape = {view.size()};
    for (int cut = below(5); cut > 0; --cut) {
      const int factor = 1 + below(4);
      if (shape[0] % factor != 0) continue;
      shape[0] /= factor;
      shape.insert(shape.begin() + 1, factor);
    }
    const std::vector<std::int64_t> wanted = places(view, memory);
    if (strides_can_describe(wanted, shape)) {
      ASSERT_EQ(places(view.reshape(shape), memory), wanted) << "in round " << round;
      ++reshaped;
    } else {
      ASSERT_THROW(view.reshape(shape), CallError) << "in round " << round;
    }
  }
  EXPECT_THAT(reshaped, testing::AllOf(testing::Gt(500), testing::Lt(1500)));
}

}  // namespace
}  // namespace tw
