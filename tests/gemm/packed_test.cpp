#include <fmt/core.h>
#include <gmock/gmock.h>

#include "gemm/published.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using enum WeightFormat;
using testing::HasSubstr;

class GemmPacked : public OnEachDevice {};
TW_ON_EACH_DEVICE(GemmPacked);

/// A weight is rounded up to three times. K-quants also round their scales to f16.
double tolerance_of(DType type, WeightFormat format) {
  if (type == f32) return format == Q4_K || format == Q6_K ? 0x1p-10 : 1e-6;
  return type == f16 ? 0x1p-9 : 0x1p-6;
}

double product_at(const Data& a, const PublishedWeights& b, std::int64_t matrix, std::int64_t row,
                  std::int64_t column) {
  double sum = 0;
  for (std::int64_t k = 0; k < a.view().shape().end()[-1]; ++k)
    sum += a.at({matrix, row, k}).real() * b.at(matrix, k, column);
  return sum;
}

void expect_values(const Tensor& d, double tolerance, const std::function<double(const Index&)>& expected) {
  std::vector<double> wanted;
  for_each_index(d.shape(), [&](const Index& at) { wanted.push_back(expected(at)); });
  EXPECT_LT(relative_error(d.to_vector<double>(), wanted), tolerance);
}

void check(Device device, const Quantized& kind, DType type, std::int64_t m, const GemmOptions& options = {}) {
  SCOPED_TRACE(fmt::format("{} {} x {} x {} in {}", name_of(kind.format), m, kind.n, kind.k, name_of(type)));
  const PublishedWeights b(device, kind);
  const Data a(device, type, {m, kind.k});
  const Tensor d = Tensor::empty(device, f32, {m, kind.n});
  gemm(device, d, a, b.packed(), options);
  expect_values(d, tolerance_of(type, kind.format), [&](const Index& at) { return product_at(a, b, 0, at[0], at[1]); });
}

TEST_P(GemmPacked, EachFormatInEachType) {
  for (const WeightFormat format : {Gptq, Awq, Q8_0, Q4_0, Q4_K, Q6_K, Mxfp4}) {
    check(device(), {format, 512, 72}, bf16, 3);
    if (device().kind() != Device::Kind::Cpu)
      check(device(), {format, 256, 24}, format == Awq || format == Q4_0 ? f32 : f16, 2);
  }
}

TEST_P(GemmPacked, EveryWeightIsExactInF32) {
  for (const Quantized& kind :
       {Quantized{Mxfp4, 64, 9}, Quantized{.format = Gptq, .k = 64, .n = 12, .bits = 8, .scale_type = f32}}) {
    const PublishedWeights b(device(), kind);
    const Tensor d = Tensor::empty(device(), f32, {kind.k, kind.n});
    gemm(device(), d, Tensor::filled(device(), f32, {kind.k, kind.k}, Distribution::identity()), b.packed());
    expect_values(d, 1e-30, [&](const Index& at) { return b.at(0, at[0], at[1]); });
  }
}

TEST_P(GemmPacked, GroupsOfAnyLengthAndOrder) {
  check(device(), {.format = Gptq, .k = 200, .n = 20, .group = 128, .is_shuffled = true}, f16, 5);
  check(device(), {.format = Awq, .k = 288, .n = 16, .group = 96, .scale_type = bf16}, bf16, 70);
  check(device(), {.format = Gptq, .k = 328, .n = 13, .group = 328, .bits = 8}, bf16, 1, {.split_k = 2});
}

TEST_P(GemmPacked, OneRowByEachFormat) {
  if (!device().uses_host_memory() || device().compute_capability() > 0)
    GTEST_SKIP() << "one_row_test.cpp has the tile of a GPU";
  const GemmOptions in_steps{.config = GemmConfig{{1, 16, 256}}};
  for (const WeightFormat format : {Q8_0, Q4_K, Q6_K, Mxfp4}) check(device(), {format, 768, 21}, f32, 1, in_steps);
  check(device(), {.format = Gptq, .k = 296, .n = 16, .group = 16, .is_shuffled = true}, f32, 1, in_steps);
  check(device(), {.format = Gptq, .k = 268, .n = 12, .group = 64, .bits = 8, .scale_type = f32}, f32, 1, in_steps);
}

TEST_P(GemmPacked, OneRowByCodesOfFourBitsInNarrowAndWideVectors) {
  if (device().kind() != Device::Kind::Cpu) GTEST_SKIP() << "only a CPU has instruction sets";
  for (const char* isa : {"portable", ""}) {
    const ScopedVariable allowed("TILEWRIGHT_CPU_ISA", isa);
    const Context context;
    const Context::Scope scope(context);
    for (const Quantized& kind : {Quantized{Q4_0, 256, 16}, Quantized{Q4_K, 256, 16}, Quantized{Awq, 256, 16},
                                  Quantized{.format = Gptq, .k = 256, .n = 16, .scale_type = f32}}) {
      check(device(), kind, f32, 1, {.config = GemmConfig{{1, 16, 256}}});
    }
  }
}

TEST_P(GemmPacked, SeededShapes) {
  std::mt19937 random(7);
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const int rounds = device().kind() == Device::Kind::Cuda ? 24 : 3;
  for (int round = 0; round < rounds; ++round) {
    const WeightFormat format = pick(std::array{Gptq, Awq, Q8_0, Q4_0, Q4_K, Q6_K, Mxfp4});
    const std::int64_t k = pick(std::array{256, 512, 768}), n = 8 * (1 + random() % 24);
    check(device(), {.format = format, .k = k, .n = n, .group = pick(std::array{16, 64, 256})},
          pick(std::array{f16, bf16}), pick(std::array{1, 16, 40, 130, 300}));
  }
}

TEST_P(GemmPacked, ABatchWithAnOrderForEachMatrix) {
  const PublishedWeights b(device(), {.format = Gptq, .k = 96, .n = 24, .matrices = 2, .is_shuffled = true});
  const Data a(device(), f16, {5, 96}), bias(device(), f32, {24});
  const Tensor d = Tensor::empty(device(), f32, {2, 5, 24});
  gemm(device(), d, a, b.packed(), {.epilogue = "acc + bias", .inputs = {{"bias", bias.view()}}});
  expect_values(d, 0x1p-9, [&](const Index& at) { return product_at(a, b, at[0], at[1], at[2]) + bias.at(at).real(); });

  const Tensor by_groups = Tensor::empty(device(), f32, {5, 24});
  gemm(device(), by_groups, a, b.packed(), {.group_sizes = Tensor::from(device(), std::vector<int>{2, 3})});
  expect_values(by_groups, 0x1p-9, [&](const Index& at) { return product_at(a, b, at[0] < 2 ? 0 : 1, at[0], at[1]); });
}

TEST_P(GemmPacked, APlanTakesOtherWeightsAndAFrozenCallOtherSizes) {
  const Context context;
  const Context::Scope scope(context);
  const PublishedWeights first(device(), {Q4_0, 64, 16}), second(device(), {Q4_0, 64, 16}, 2),
      other(device(), {Q4_0, 96, 21});
  const Data a(device(), f16, {2, 64}), longer(device(), f16, {70, 96}, {.offset = 1});
  const Tensor d = Tensor::empty(device(), f32, {2, 16}), e = Tensor::empty(device(), f32, {70, 21});
  const GemmPlan plan(device(), d, a, first.packed());
  plan.launch(device(), d, a, second.packed());
  expect_values(d, 0x1p-9, [&](const Index& at) { return product_at(a, second, 0, at[0], at[1]); });

  std::optional<PackedWeights> packed;
  warm_up([&] { gemm(device(), d, a, packed.emplace(first.packed())); });
  freeze();
  gemm(device(), d, a, *packed);
  expect_values(d, 0x1p-9, [&](const Index& at) { return product_at(a, first, 0, at[0], at[1]); });
  gemm(device(), e, longer, other.packed());
  expect_values(e, 0x1p-9, [&](const Index& at) { return product_at(longer, other, 0, at[0], at[1]); });
}

TEST_P(GemmPacked, UnpackingGivesEachFormatsWeights) {
  for (const Quantized& kind :
       {Quantized{.format = Gptq, .k = 200, .n = 20, .matrices = 2, .group = 128, .is_shuffled = true},
        Quantized{Q4_K, 768, 9, 1}, Quantized{Q6_K, 256, 9, 1}, Quantized{Mxfp4, 64, 9, 1}}) {
    const PublishedWeights b(device(), kind);
    const Tensor out = Tensor::empty(device(), f32, {kind.matrices, kind.n, kind.k});
    unpack_weights(device(), out, b.packed());
    expect_values(out, tolerance_of(f32, kind.format), [&](const Index& at) { return b.at(at[0], at[2], at[1]); });
  }
}

TEST(PackedWeights, TheFormOfVersion1IsKept) {
  std::vector<std::uint8_t> block = {0x00, 0x3C};  // A scale of 1. The weight i has the code i / 2.
  for (int i = 0; i < 16; ++i) block.push_back(i / 2 | (8 + i / 2) << 4);
  const Device device = Device::named("interp");
  const PackedWeights packed = pack_weights(device, Q4_0, {.blocks = Tensor::from(device, block).reshape({1, 18})});
  EXPECT_THAT(packed.codes.to_vector<std::uint8_t>(),
              testing::ElementsAre(0x40, 0xC8, 0x40, 0xC8, 0x51, 0xD9, 0x51, 0xD9, 0x62, 0xEA, 0x62, 0xEA, 0x73, 0xFB,
                                   0x73, 0xFB));
  EXPECT_EQ(packed.scales.to_vector<double>(), std::vector<double>(8, 1));
  EXPECT_EQ(packed.version, 1);
}

TEST(PackedWeights, MistakesNameTheArray) {
  const Device device = Device::named("interp");
  const PublishedWeights gptq(device, {.format = Gptq, .k = 64, .n = 16, .is_shuffled = true});
  const auto error_with = [&](WeightFormat format, const std::function<void(WeightArrays&)>& change) {
    WeightArrays arrays = gptq.arrays();
    change(arrays);
    return error_of([&] { pack_weights(device, format, arrays); });
  };
  const auto zeros = [&](DType type, const Dims& shape) { return Tensor::zeros(device, type, shape); };
  EXPECT_THAT(error_with(Gptq, [](auto& arrays) { arrays.qzeros.reset(); }), HasSubstr("needs the array 'qzeros'"));
  EXPECT_THAT(error_with(Awq, [](auto&) {}), HasSubstr("has no array 'g_idx'"));
  EXPECT_THAT(error_with(Gptq, [&](auto& arrays) { arrays.qzeros = zeros(i32, {2, 3}); }), HasSubstr("'qzeros'"));
  EXPECT_THAT(error_with(Gptq, [&](auto& arrays) { arrays.scales = zeros(f16, {2, 15}); }), HasSubstr("'scales'"));
  EXPECT_THAT(error_with(Gptq,
                         [&](auto& arrays) {
                           arrays.g_idx = Tensor::filled(device, i32, {64}, Distribution::sequential(0, 1));
                         }),
              HasSubstr("'g_idx' names the group 2"));
  EXPECT_THAT(error_with(Gptq,
                         [&](auto& arrays) {
                           arrays.g_idx = Tensor::filled(device, i32, {64}, Distribution::sequential(1, 0));
                         }),
              HasSubstr("only the last may be shorter"));
  EXPECT_THAT(error_with(Q4_K,
                         [&](auto& arrays) {
                           arrays = {.blocks = zeros(u8, {2, 100})};
                         }),
              HasSubstr("'blocks' has rows of 100"));

  const auto error_in_product = [&](const TensorView& a, const std::function<void(PackedWeights&)>& change) {
    PackedWeights packed = gptq.packed();
    change(packed);
    return error_of([&] { gemm(device, zeros(f32, {1, 16}), a, packed); });
  };
  EXPECT_THAT(error_in_product(zeros(f16, {1, 32}), [](auto&) {}), HasSubstr("'b' has 64 rows"));
  EXPECT_THAT(error_in_product(zeros(i8, {1, 64}), [](auto&) {}),
              HasSubstr("'a' has the type i8, but must have f16, bf16 or f32"));
  EXPECT_THAT(error_in_product(zeros(f16, {1, 64}), [](auto& packed) { packed.group = 16; }), HasSubstr("'b.scales'"));
  EXPECT_THAT(error_in_product(zeros(f16, {1, 64}), [](auto& packed) { packed.version = 2; }), HasSubstr("version 2"));
}

}  // namespace
}  // namespace tw::test
