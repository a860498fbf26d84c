// Blocks of fp8, gates, and factors of two widths.
#include <gmock/gmock.h>

#include "gemm/published.hpp"
#include "helpers/errors.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

class GemmScaled : public OnEachDevice {};
TW_ON_EACH_DEVICE(GemmScaled);

constexpr Placement kByColumns{.by_columns = true};

struct BlockScaled {
  BlockScaled(Device device, const Index& batch, std::int64_t m, std::int64_t n, std::int64_t k, int length, int width)
      : block(length),
        columns(width),
        a(device, e4m3, {m, k}, {}, 2),
        b(device, e4m3, with(batch, k, n), kByColumns, 2),
        a_scale(device, f32, {m, cdiv(k, block)}),
        b_scale(device, f32, with(batch, cdiv(k, block), cdiv(n, columns))) {}

  static Index with(Index batch, std::int64_t rows, std::int64_t across) {
    batch.insert(batch.end(), {rows, across});
    return batch;
  }

  GemmOptions options() const { return {.a_scale = a_scale, .b_scale = b_scale, .scale_block = block}; }

  Number at(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    Number sum;
    for (std::int64_t k = 0; k < a.view().shape()[1]; ++k) {
      sum += a.at({row, k}) * a_scale.at({row, k / block}) * b.at({matrix, k, column}) *
             b_scale.at({matrix, k / block, column / columns});
    }
    return sum;
  }

  int block;
  int columns;
  Data a;
  Data b;
  Data a_scale;
  Data b_scale;
};

TEST_P(GemmScaled, BlocksWithRaggedEdges) {
  for (const auto& [m, k, block, columns, split_k] :
       {std::array{140, 400, 128, 128, 0}, {3, 300, 128, 128, 2}, {20, 80, 32, 1, 0}}) {
    const BlockScaled product(device(), {}, m, 200, k, block, columns);
    Data d(device(), f32, {m, 200});
    GemmOptions options = product.options();
    options.split_k = split_k;
    gemm(device(), d, product.a, product.b, options);
    expect_result(d, [&](const Index& at) { return product.at(0, at[0], at[1]); });
  }
}

TEST_P(GemmScaled, AWideTileMeetsSeveralScales) {
  const BlockScaled product(device(), {}, 130, 300, 272, 128, 128);
  Data d(device(), f32, {130, 300});
  GemmOptions options = product.options();
  options.config = GemmConfig{{128, 256, 128}};
  gemm(device(), d, product.a, product.b, options);
  expect_result(d, [&](const Index& at) { return product.at(0, at[0], at[1]); });
}

TEST_P(GemmScaled, BlocksInGroupsWithAGate) {
  // With 96 columns in each half, a tile of the second meets two scales.
  for (const int half : {96, 128}) {
    const BlockScaled product(device(), {3}, 40, 2 * half, 144, 128, 128);
    Data d(device(), f32, {40, half});
    GemmOptions options = product.options();
    options.group_sizes = Tensor::from(device(), std::vector<int>{7, 0, 33});
    options.gated = true;
    options.epilogue = "gate - 2 * up";
    gemm(device(), d, product.a, product.b, options);
    expect_result(d, [&](const Index& at) {
      const int group = at[0] < 7 ? 0 : 2;
      return product.at(group, at[0], at[1]) - 2.0 * product.at(group, at[0], half + at[1]);
    });
  }
}

TEST_P(GemmScaled, QuantizedActivationsFillTheRangeOfEachBlock) {
  std::vector<double> values(2 * 3 * 70);
  for (std::size_t i = 70; i < values.size(); ++i)
    values[i] = std::ldexp(static_cast<int>(i * 37 % 101) - 50, static_cast<int>(i / 35));
  const Tensor codes = Tensor::empty(device(), e4m3, {2, 3, 70}), scales = Tensor::empty(device(), f32, {2, 3, 3});
  quantize_fp8(device(), codes, scales, tensor_of(device(), bf16, {2, 3, 70}, values), 32);
  const std::vector<double> found = codes.to_vector<double>(), factors = scales.to_vector<double>();
  std::vector<double> greatest(factors.size(), 1e-4);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::size_t block = i / 70 * 3 + i % 70 / 32;
    greatest[block] = std::max(greatest[block], std::abs(values[i]));
    EXPECT_NEAR(found[i] * factors[block], values[i], std::abs(values[i]) * 0.0626) << i;
  }
  for (std::size_t block = 0; block < factors.size(); ++block) EXPECT_FLOAT_EQ(factors[block], greatest[block] / 448);
}

TEST_P(GemmScaled, AGateTakesScalesInputsAndOutputs) {
  for (const int m : {5, 150}) {
    const Data a(device(), bf16, {m, m < 10 ? 520 : 72}), b(device(), bf16, {m < 10 ? 520 : 72, 2 * 44}, kByColumns),
        scale(device(), f32, {2 * 44}), bias(device(), f32, {44});
    Data d(device(), f32, {m, 44}), sums(device(), f32, {m, 1});
    gemm(device(), d, a, b,
         {.epilogue = "relu(gate + bias) * up",
          .inputs = {{"bias", bias.view()}},
          .outputs = {{"up", sums, Reduction::Sum}},
          .gated = true,
          .b_scale = scale,
          .split_k = 2});
    const auto half = [&](const Index& at, int first) {
      return product_at(a, b, {at[0], first + at[1]}) * scale.at({first + at[1]});
    };
    expect_result(d, [&](const Index& at) { return std::max((half(at, 0) + bias.at(at)).real(), 0.0) * half(at, 44); });
    expect_result(sums, [&](const Index& at) {
      Number sum;
      for (int column = 0; column < 44; ++column) sum += half({at[0], column}, 44);
      return sum;
    });
  }
}

TEST_P(GemmScaled, WideActivationsMeetNarrowWeights) {
  for (const auto& [wide, narrow, m] : {std::tuple(f32, bf16, 2), {f32, f16, 70}, {bf16, e4m3, 3}, {f16, e5m2, 3}}) {
    const Data a(device(), wide, {m, 528}), b(device(), narrow, {528, 72}, kByColumns);
    Data d(device(), f32, {m, 72}, kByColumns);
    gemm(device(), d, a, b);
    expect_product(d, a, b);
  }
}

TEST(GemmScaledMistakes, NameTheOperand) {
  const Device device = Device::named("interp");
  const BlockScaled product(device, {}, 4, 9, 200, 128, 128);
  const auto error_with = [&](const std::function<void(GemmOptions&)>& change) {
    GemmOptions options = product.options();
    change(options);
    return error_of([&] { gemm(device, Tensor::empty(device, f32, {4, 9}), product.a, product.b, options); });
  };
  EXPECT_THAT(error_with([](auto& options) { options.scale_block = 100; }), HasSubstr("'scale_block' is 100"));
  EXPECT_THAT(error_with([](auto& options) { options.scale_block = 64; }), HasSubstr("'a_scale'"));
  EXPECT_THAT(error_with([](auto& options) { options.b_scale.reset(); }), HasSubstr("needs both"));
  EXPECT_THAT(error_with([](auto& options) { options.gated = true; }), HasSubstr("two equal halves"));
}

}  // namespace
}  // namespace tw::test
