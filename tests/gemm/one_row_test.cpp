// One row by a matrix, which a GPU multiplies without tensor cores.
#include <gtest/gtest.h>

#include "gemm/published.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using enum WeightFormat;

constexpr Placement kByColumns{.by_columns = true};

class GemmOneRow : public OnEachDevice {};
INSTANTIATE_TEST_SUITE_P(, GemmOneRow, testing::Values("sim:sm_80", "sim:sm_90", "cuda"), device_label);

TEST_P(GemmOneRow, TakesAllOfKInOneStep) {
  for (const auto& [type, k] : {std::pair(bf16, 264), {f16, 2056}, {f32, 1000}, {bf16, 14336}}) {
    const Data a(device(), type, {1, k}), b(device(), type, {k, 21}, kByColumns);
    Data d(device(), f32, {1, 21});
    const GemmPlan plan(device(), d, a, b);
    EXPECT_EQ(plan.config().tile.m, 1);
    EXPECT_GE(plan.config().tile.k, k);
    EXPECT_EQ(plan.candidates().front(), plan.config());
    gemm(device(), d, a, b, {.config = plan.config(), .constant_b = true});
    expect_product(d, a, b);
  }
}

TEST_P(GemmOneRow, ARowMayEndWithinAVector) {
  const Data a(device(), f16, {2, 1, 1003}, {.padding = 5});
  const Data b(device(), f16, {2, 1003, 9}, {.by_columns = true, .padding = 5});
  Data d(device(), f32, {2, 1, 9});
  EXPECT_EQ(GemmPlan(device(), d, a, b).config().tile.m, 1);
  gemm(device(), d, a, b, {.constant_b = true});
  expect_product(d, a, b);
}

TEST_P(GemmOneRow, TakesAGateAndAReduction) {
  const Data a(device(), bf16, {1, 512}, {}, 1), b(device(), bf16, {512, 42}, kByColumns, 1);
  Data d(device(), f32, {1, 21}), total(device(), f32, {1, 1});
  gemm(device(), d, a, b,
       {.epilogue = "gate * up", .outputs = {{"gate", total.view(), Reduction::Sum}}, .gated = true});
  const auto column = [&](std::int64_t n) { return product_at(a, b, {0, n}); };
  expect_result(d, [&](const Index& at) { return column(at[1]) * column(21 + at[1]); });
  Number gates = 0;
  for (int n = 0; n < 21; ++n) gates += column(n);
  expect_result(total, [&](const Index&) { return gates; });
}

/// The error of a product with `size` times small whole numbers, in f32.
double error_with(Device device, const Quantized& kind, DType type, double size) {
  const PublishedWeights b(device, kind);
  std::vector<double> row(kind.k), expected(kind.n);
  for (int k = 0; k < kind.k; ++k) {
    row[k] = size * (k * 7 % 11 - 5) / (k % 64 < 32 ? 1 : 256);
    for (int n = 0; n < kind.n; ++n) expected[n] += row[k] * b.at(0, k, n);
  }
  const Tensor d = Tensor::empty(device, f32, {1, kind.n});
  gemm(device, d, tensor_of(device, type, {1, kind.k}, row), b.packed(), {.constant_b = true});
  return relative_error(d.to_vector<double>(), expected);
}

// On tensor cores each weight would be rounded to bf16.
TEST_P(GemmOneRow, DoesNotRoundPackedWeights) {
  const Quantized kinds[] = {{Q4_0, 1056, 21},
                             {Q8_0, device().compute_capability() == 90 ? 8224 : 4128, 9},
                             {Q4_0, 14336, 17},
                             {.format = Gptq, .k = 1064, .n = 20, .group = 128},
                             {.format = Awq, .k = 4160, .n = 16, .group = 64, .scale_type = bf16},
                             {.format = Gptq, .k = 524, .n = 12, .group = 16, .bits = 8, .scale_type = f32}};
  for (const Quantized& kind : kinds) EXPECT_LT(error_with(device(), kind, bf16, 1), 2e-6) << name_of(kind.format);
  // Their scales are rounded to f16 when they are packed.
  for (const WeightFormat format : {Q4_K, Q6_K}) EXPECT_LT(error_with(device(), {format, 8192, 24}, f32, 1), 0x1p-10);
}

TEST_P(GemmOneRow, PackedWeightsTakeTheWholeRangeOfA) {
  for (const double size : {0x1p-100, 0x1p-30, 0x1p118})
    EXPECT_LT(error_with(device(), {Q4_0, 1024, 8}, bf16, size), 2e-6) << size;
}

}  // namespace
}  // namespace tw::test
