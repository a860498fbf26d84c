#include "tilewright/conv.hpp"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "network/conv_reference.hpp"

namespace tw {
namespace {

using test::Tensor4;
using testing::HasSubstr;

// Sums of these are exact in any order.
const Distribution kWhole = Distribution::uniform(-2, 2, 0);
constexpr test::Order kChannelsFirst = {0, 1, 2, 3};
constexpr test::Order kChannelsLast = {0, 2, 3, 1};

struct Case {
  Dims x;
  Dims w;
  Conv2dOptions options;
  test::Order order = kChannelsLast;
  DType dtype = f16;
  int padding = 0;
  bool has_gradients = false;
};

void check(Device device, const Case& c) {
  const auto tensor = [&](DType dtype, const Dims& shape, int seed) {
    return Tensor4(device, dtype, shape, kWhole, seed, c.order, c.padding);
  };
  const Dims shape = conv2d_shape(c.x, c.w, c.options);
  const Tensor4 x = tensor(c.dtype, c.x, 1), w = tensor(c.dtype, c.w, 2), dy = tensor(c.dtype, shape, 3);
  const test::ConvReference wanted(x, w, dy, c.options);
  Tensor4 y = tensor(c.dtype == i8 ? i32 : f32, shape, 4);
  conv2d(device, y.view(), x.view(), w.view(), c.options);
  EXPECT_TRUE(y.fetch() == wanted.y);
  if (!c.has_gradients) return;

  Tensor4 dx = tensor(f32, c.x, 5), dw = tensor(f32, c.w, 6);
  conv2d_input_gradient(device, dx.view(), dy.view(), w.view(), c.options);
  conv2d_filter_gradient(device, dw.view(), dy.view(), x.view(), c.options);
  EXPECT_TRUE(dx.fetch() == wanted.dx);
  EXPECT_TRUE(dw.fetch() == wanted.dw);
}

void check_with_gradients(Device device, Case c) {
  c.has_gradients = true;
  check(device, c);
}

class Conv2d : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Conv2d);

TEST_P(Conv2d, ChannelsLast) { check(device(), {{3, 64, 9, 7}, {72, 64, 3, 3}, {.padding = 1}}); }

TEST_P(Conv2d, ChannelsFirstAndFewOfThem) {
  check(device(), {{2, 3, 19, 17}, {5, 3, 7, 7}, {.stride = 2, .padding = 3}, kChannelsFirst});
}

TEST_P(Conv2d, EachSideHasItsOwnSteps) {
  check(device(), {{2, 20, 11, 14}, {9, 20, 2, 3}, {{1, 3}, {4, 0}, {3, 2}}, kChannelsFirst, f32, 1});
}

TEST_P(Conv2d, ChannelsThatAreNoPowerOfTwo) {
  check(device(), {{1, 72, 5, 6}, {9, 72, 2, 3}, {.padding = 1}, kChannelsLast, bf16});
  check(device(), {{1, 148, 4, 4}, {9, 148, 1, 2}, {.padding = 1}, kChannelsLast, f32});
}

TEST_P(Conv2d, Integers) { check(device(), {{2, 16, 5, 5}, {16, 16, 5, 5}, {}, kChannelsLast, i8}); }

TEST_P(Conv2d, NothingToDo) {
  check_with_gradients(device(), {{0, 64, 4, 4}, {72, 64, 3, 3}});
  check_with_gradients(device(), {{1, 0, 4, 4}, {72, 0, 3, 3}});
  check_with_gradients(device(), {{1, 8, 4, 4}, {0, 8, 3, 3}});
}

TEST_P(Conv2d, GradientsOfManyImages) {
  check_with_gradients(device(), {{50, 64, 4, 5}, {64, 64, 3, 3}, {.padding = 1}});
  if (device().compute_capability() == 0) return;
  check_with_gradients(device(), {{90, 128, 3, 4}, {136, 128, 2, 2}, {.stride = 2, .padding = 1}, kChannelsLast, bf16});
  check_with_gradients(device(), {{30, 32, 5, 6}, {16, 16, 2, 3}, {.padding = 2, .dilation = 2, .groups = 2}});
}

TEST_P(Conv2d, GroupsAndTheirGradients) {
  check_with_gradients(device(),
                       {{2, 15, 13, 12}, {9, 5, 3, 2}, {.stride = 2, .padding = 1, .groups = 3}, kChannelsFirst, f32});
}

TEST_P(Conv2d, DepthwiseAndItsGradients) {
  check_with_gradients(device(), {{2, 72, 9, 7}, {72, 1, 3, 3}, {.padding = 1, .groups = 72}});
  if (device().kind() == Device::Kind::Cpu) return;
  check_with_gradients(device(), {{2, 5, 9, 12}, {15, 1, 2, 9}, {.stride = {3, 2}, .groups = 5}, kChannelsFirst, f64});
  check(device(), {{1, 20, 5, 5}, {20, 1, 3, 3}, {.groups = 20}, kChannelsLast, i8});
}

void check_epilogue(Device device, int groups) {
  const Tensor4 x(device, f16, {2, 8, 6, 6}, kWhole, 1, kChannelsLast);
  const Tensor4 w(device, f16, {16, 8 / groups, 3, 3}, kWhole, 2, kChannelsLast);
  const Tensor4 bias(device, f32, {1, 16, 1, 1}, kWhole, 3);
  const Tensor4 residual(device, f16, {2, 16, 6, 6}, kWhole, 4, kChannelsFirst);
  Tensor4 y(device, f16, {2, 16, 6, 6}, kWhole, 5, kChannelsLast);
  Tensor4 sums(device, f32, {1, 16, 1, 1}, kWhole, 6);
  const Conv2dOptions options{.padding = 1,
                              .epilogue = "relu(acc + bias) + residual",
                              .inputs = {{"bias", bias.view()}, {"residual", residual.view()}},
                              .outputs = {{"acc", sums.view(), Reduction::Sum}},
                              .groups = groups};
  conv2d(device, y.view(), x.view(), w.view(), options);

  std::vector<double> wanted = test::ConvReference(x, w, residual, options).y;
  std::vector<double> wanted_sums(16);
  for (int i = 0; i < 2 * 16 * 36; ++i) {
    const int filter = i / 36 % 16;
    wanted_sums[filter] += wanted[i];
    wanted[i] = std::max(wanted[i] + bias(0, filter, 0, 0), 0.0) + residual(i / 36 / 16, filter, i / 6 % 6, i % 6);
  }
  EXPECT_EQ(y.fetch(), wanted);
  EXPECT_EQ(sums.fetch(), wanted_sums);
}

TEST_P(Conv2d, EpilogueWithABiasAResidualAndSums) {
  check_epilogue(device(), 1);
  if (device().kind() == Device::Kind::Cpu) return;
  check_epilogue(device(), 2);
  check_epilogue(device(), 8);
}

TEST(Conv2dAnywhere, RandomShapes) {
  const Device device = Device::named(test::why_absent("cuda").empty() ? "cuda" : "interp");
  std::mt19937 random(10);
  const auto draw = [&](int low, int high) { return std::uniform_int_distribution<std::int64_t>(low, high)(random); };
  for (int trial = 0; trial < 24; ++trial) {
    SCOPED_TRACE(trial);
    const std::int64_t groups = trial % 3 == 0 ? 1 : draw(2, 4);
    const std::int64_t channels = trial % 4 == 0 ? 64 : (trial % 4 == 1 ? 1 : draw(1, 24));
    const Dims w = {groups * draw(1, 40 / static_cast<int>(groups)), channels, draw(1, 3), draw(1, 3)};
    const int longest_stride = trial % 2 == 0 ? 9 : 2;
    const Conv2dOptions options{.stride = {draw(1, longest_stride), draw(1, longest_stride)},
                                .padding = {draw(0, 2), draw(0, 2)},
                                .dilation = {draw(1, 2), draw(1, 2)},
                                .groups = groups};
    test::Order order = {0, 1, 2, 3};
    std::shuffle(order.begin(), order.end(), random);
    check_with_gradients(
        device, {{draw(1, 3), groups * channels, draw(5, 12), draw(5, 12)}, w, options, order, bf16, trial % 2});
  }
}

TEST(Conv2dErrors, NameTheOperand) {
  const auto error = [](const Dims& y, const Dims& x, const Dims& w, const Conv2dOptions& options = {},
                        DType type = f32) {
    const auto make = [](const Dims& shape, DType own = f32) { return Tensor::empty(Device::cpu(), own, shape); };
    return test::error_of([&] { conv2d(Device::cpu(), make(y), make(x), make(w, type), options); });
  };
  const Dims y = {1, 2, 3, 3};
  const Dims x = {1, 4, 5, 5};
  const Dims w = {2, 4, 3, 3};
  EXPECT_THAT(error(y, {4, 5, 5}, w), HasSubstr("'x' has the shape [4, 5, 5]"));
  EXPECT_THAT(error(y, x, {2, 3, 3, 3}), HasSubstr("'w' has 3 channels, but 'x' has 4"));
  EXPECT_THAT(error(y, x, w, {.dilation = {1, 3}}), HasSubstr("'w' spans a width of 7"));
  EXPECT_THAT(error(y, x, w, {.stride = 0}), HasSubstr("'stride' is (0, 0)"));
  EXPECT_THAT(error(y, x, w, {.padding = 1}),
              HasSubstr("'out' has the shape [1, 2, 3, 3], but must have [1, 2, 5, 5]"));
  EXPECT_THAT(error(y, x, w, {}, f16), HasSubstr("'w' has the type f16"));
  EXPECT_THAT(error(y, x, w, {.groups = 0}), HasSubstr("'groups' is 0"));
  EXPECT_THAT(error(y, x, w, {.groups = 4}), HasSubstr("does not divide the 2 filters of 'w'"));
  EXPECT_THAT(error(y, x, w, {.groups = 2}), HasSubstr("'w' has 4 channels, but 'x' has 2 in a group"));
}

TEST(Conv2dErrors, NameTheOperandOfAGradient) {
  const Device cpu = Device::cpu();
  const Tensor x = Tensor::empty(cpu, f32, {1, 4, 5, 5}), w = Tensor::empty(cpu, f32, {2, 4, 3, 3});
  const Tensor dy = Tensor::empty(cpu, f32, {1, 2, 3, 3}), whole = Tensor::empty(cpu, i32, {2, 4, 3, 3});
  EXPECT_THAT(test::error_of([&] { conv2d_input_gradient(cpu, x, dy, w, {.stride = 2}); }),
              HasSubstr("'dy' has the shape"));
  EXPECT_THAT(test::error_of([&] { conv2d_input_gradient(cpu, dy, dy, w); }), HasSubstr("but 'dx' has 2"));
  EXPECT_THAT(test::error_of([&] { conv2d_filter_gradient(cpu, whole, dy, x); }), HasSubstr("'dw' has the type i32"));
  EXPECT_THAT(test::error_of([&] { conv2d_filter_gradient(cpu, w, dy, x, {.epilogue = "acc"}); }),
              HasSubstr("take no 'epilogue'"));
}

}  // namespace
}  // namespace tw
