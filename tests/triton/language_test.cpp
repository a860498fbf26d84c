#include <fmt/core.h>

#include <cmath>

#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class Language : public OnDevice {
 protected:
  /// The elements of an expression of `x`, the i32 tile [[3, 1, 4, 1], [5, 9, 2, 6]] in memory.
  static Floats values_of(const std::string& expression, int size) {
    Ints x = {3, 1, 4, 1, 5, 9, 2, 6};
    Floats out(size);
    run(R"(
@triton.jit
def affine(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2

@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b

@triton.jit
def through_tiles(a, b):
    one = a + tl.zeros((1,), tl.int1)
    if one.dtype.is_floating():
        return a * b
    return one[:, None].T + b

@triton.jit
def k(p, out):
    x = tl.load(p + tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4))
    y = tl.ravel()" +
            expression + R"()
    tl.static_assert(y.numel == )" +
            std::to_string(size) + R"()
    tl.store(out + tl.arange(0, y.numel), y)
)",
        1, {x, out});
    return out;
  }

  static void expect(const std::vector<std::pair<std::string, Floats>>& cases) {
    for (const auto& [expression, wanted] : cases) {
      EXPECT_THAT(values_of(expression, static_cast<int>(wanted.size())), Pointwise(FloatNear(1e-5), wanted))
          << expression;
    }
  }
};
TW_ON_EACH_DEVICE(Language);

TEST_P(Language, Rearranges) {
  expect({{"x.T", {3, 5, 1, 9, 4, 2, 1, 6}},
          {"x.reshape(2, 2, 2).permute(2, 0, 1)", {3, 4, 5, 2, 1, 1, 9, 6}},
          {"x.max()[:, None] + x.sum(1)", {18, 31}},
          {"tl.flip(x, 1)", {1, 4, 1, 3, 6, 2, 9, 5}},
          {"tl.sort(x, descending=True)", {4, 3, 1, 1, 9, 6, 5, 2}},
          {"tl.topk(x, 2)", {4, 3, 9, 6}},
          {"tl.topk(x, 2, descending=False)", {1, 1, 2, 5}},
          {"tl.squeeze(tl.unsqueeze(x, 1), -2).sum(1)", {9, 22}},
          {"tl.join(*tl.split(x.reshape((4, 2)))[::-1])", {1, 3, 1, 4, 9, 5, 6, 2}},
          {"tl.interleave(x.sum(1), -x.sum(1))", {9, -9, 22, -22}},
          {"tl.gather(x, x % 4, 1)", {1, 1, 3, 1, 9, 9, 2, 2}},
          {"tl.expand_dims(tl.arange(5, 7), -1).broadcast_to(2, 2)", {5, 5, 6, 6}}});
}

TEST_P(Language, ReducesAndScans) {
  expect({{"x - tl.min(x, 1, keep_dims=True)", {2, 0, 3, 0, 3, 7, 0, 4}},
          {"tl.sum((x * 20).to(tl.uint8)) + tl.sum(x > 3)", {624}},
          {"tl.argmin(x, -1) + 10 * tl.max(x, 1, return_indices=True)[1]", {21, 12}},
          {"tl.xor_sum(x, 0)", {6, 8, 6, 7}},
          {"tl.cumsum(x, 1, reverse=True)", {9, 6, 5, 1, 22, 17, 8, 6}},
          {"tl.cumprod(x.to(tl.float16))", {3, 1, 4, 1, 15, 9, 8, 6}},
          {"tl.reduce(x, None, larger)", {9}},
          {"tl.reduce(x * 1.0, 1, through_tiles)", {12, 540}},
          {"tl.associative_scan(x, 1, through_tiles)", {3, 4, 8, 9, 5, 14, 16, 22}},
          {"tl.associative_scan((x, x * 0 + 1), 1, affine)[1]", {1, 2, 9, 10, 1, 10, 21, 127}},
          {"tl.histogram(tl.ravel(x), 4)", {0, 2, 1, 1}},
          {"tl.softmax(tl.log(x * 1.0), 1).sum(0) * 198 - 100", {11, 3, 6, -24}}});
}

TEST_P(Language, ComputesByElement) {
  expect({{"tl.clamp(x.sum(0) / 2, 3.5, 4.5)", {4, 4.5, 3.5, 3.5}},
          {"tl.maximum(tl.sqrt(x.sum(0) - 7.0), 0.5)", {1, std::sqrt(3.0F), 0.5, 0.5}},
          {"tl.where(tl.minimum(tl.sqrt(x.sum(0) - 7.0), 9.0, tl.PropagateNan.ALL) < 99, 1, 0)", {1, 1, 0, 1}},
          {"(x.sum(0) * 0x1000000 + 0x37800000).to(tl.float32, bitcast=True)", {1, 16, 0.0625, 0.25}},
          {"(x.sum(0) * 0.25 + 509.25).to(tl.bfloat16, fp_downcast_rounding='rtz')", {510, 510, 510, 510}},
          {"(x.sum(0) * 2.5).to(tl.float8e4nv).to(tl.float32)", {20, 24, 15, 18}},
          {"tl.map_elementwise(larger, x, x.min(0) + 2)", {5, 3, 4, 3, 5, 9, 4, 6}},
          {"tl.map_elementwise(lambda a, b: (a * a, b * b, -a, -b), x.sum(0), pack=2)[1]", {-8, -10, -6, -7}},
          {"tl.umulhi(x.sum(0), -1)", {7, 9, 5, 6}},
          {"tl.extra.cuda.libdevice.pow(x.sum(0) * 0.25, 2) + tl.math.tanh(0.0)", {4, 6.25, 2.25, 3.0625}},
          {"tl.sigmoid(tl.log(x.sum(0) - 4.0))", {0.8, 6 / 7.0, 2 / 3.0, 0.75}},
          {"tl.join(*tl.swizzle2d(1, x.max() - 7, 4, 4, 2))", {0, 3}},
          {"min(x.sum(0), 8, 9) + tl.cdiv(x.sum(), 4) + -7 // 2", {12, 12, 10, 11}}});
}

TEST_P(Language, MultipliesTilesOfAnySize) {
  expect({{"tl.dot(x * 1.0, x.T * 1.0, input_precision='ieee')", {27, 38, 38, 146}},
          {"tl.dot(x.to(tl.int8), x.T.to(tl.int8), tl.full((2, 2), 100, tl.int32))", {127, 138, 138, 246}},
          {"tl.dot(x[:, None, :].to(tl.float16), x[:, :, None].to(tl.float16), out_dtype=tl.float16)", {27, 146}},
          {"tl.dot(x * 1.0, x * 1.0, trans_b=True)", {27, 38, 38, 146}}});
}

TEST_P(Language, MultipliesScaledBlocks) {
  // A row of A is 32 bytes, each with two e2m1. Its two scales, and those of a column of B, are e8m0.
  constexpr float kE2m1[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  std::vector<std::uint8_t> a(16 * 32), scales(16 * 2);
  Floats b(64 * 16), out(16 * 16), wanted(16 * 16);
  for (int i = 0; i < 16 * 32; ++i) a[i] = static_cast<std::uint8_t>(i * 37 + i / 32);
  for (int i = 0; i < 16 * 2; ++i) scales[i] = static_cast<std::uint8_t>(126 + i % 3);
  for (int i = 0; i < 64 * 16; ++i) b[i] = static_cast<float>(i % 7 - 3);
  for (int at = 0; at < 16 * 16; ++at) {
    const int row = at / 16, column = at % 16;
    for (int k = 0; k < 64; ++k) {
      const int code = a[row * 32 + k / 2] >> (k % 2 * 4) & 15;
      const int exponent = scales[row * 2 + k / 32] + scales[column * 2 + k / 32] - 2 * 127;
      wanted[at] += std::ldexp(code < 8 ? kE2m1[code] : -kE2m1[code - 8], exponent) * b[k * 16 + column];
    }
  }
  // With an fp16 operand both are widened to that, and else to bf16.
  for (const bool is_half : {false, true}) {
    run(fmt::format("\nTYPE = tl.constexpr(tl.{})\nFORMAT = tl.constexpr('{}')", is_half ? "float16" : "float8e4nv",
                    is_half ? "fp16" : "e4m3") +
            R"(
@triton.jit
def dense(ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    return tl.arange(0, ROWS * COLUMNS).reshape(ROWS, COLUMNS)

@triton.jit
def k(a, b, scales, out):
    scale = tl.load(scales + dense(16, 2))
    right = tl.load(b + dense(64, 16)).to(TYPE)
    tl.store(out + dense(16, 16), tl.dot_scaled(tl.load(a + dense(16, 32)), scale, "e2m1", right, scale, FORMAT))
)",
        1, {a, b, scales, out});
    EXPECT_EQ(out, wanted) << is_half;
  }
}

TEST_P(Language, DrawsPhiloxNumbers) {
  // The first known answer of Random123's Philox 4x32, for a key and a counter of zeros.
  std::vector<std::uint32_t> words(4);
  Floats uniform(1);
  run(R"(
@triton.jit
def k(words, uniform, seed, offset):
    for i, word in enumerate(tl.randint4x(seed, offset)):
        tl.store(words + i, word)
    tl.store(uniform, tl.rand(seed, offset))
)",
      1, {words, uniform, 0, 0});
  EXPECT_THAT(words, ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_EQ(uniform[0], static_cast<float>(0x6627e8d5) * 4.6566127342e-10F);
}

}  // namespace
}  // namespace tw::triton
