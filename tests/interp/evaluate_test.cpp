#include "ir/evaluate.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace tw::ir {
namespace {

std::int64_t integer(Fn fn, DType type, std::int64_t a, std::int64_t b = 0) {
  return static_cast<std::int64_t>(evaluate({fn, type, type}, from_integer(type, a), from_integer(type, b)));
}

double real(Fn fn, DType type, double a, double b = 0, double c = 0) {
  return to_double(type, evaluate({fn, type, type}, from_double(type, a), from_double(type, b), from_double(type, c)));
}

TEST(Evaluate, IntegersWrapAndNeverTrap) {
  EXPECT_EQ(integer(Fn::Add, i8, 127, 1), -128);
  EXPECT_EQ(integer(Fn::Sub, u16, 0, 1), 65535);
  EXPECT_EQ(integer(Fn::Div, i32, -7, 2), -3);
  EXPECT_EQ(integer(Fn::Rem, i32, -7, 2), -1);
  EXPECT_EQ(integer(Fn::Div, u8, 7, 0), 0);
  EXPECT_EQ(integer(Fn::Rem, i64, 7, 0), 0);
  EXPECT_EQ(integer(Fn::Div, i64, INT64_MIN, -1), INT64_MIN);
  EXPECT_EQ(integer(Fn::Rem, i64, INT64_MIN, -1), 0);
  EXPECT_EQ(integer(Fn::Div, u64, -1, -1), 1);
  EXPECT_EQ(integer(Fn::Abs, i16, -32768), -32768);
}

TEST(Evaluate, BitsAreCountedInTheTypesOwnWidth) {
  EXPECT_EQ(integer(Fn::Shl, i32, 1, 32), 0);
  EXPECT_EQ(integer(Fn::Shl, i8, 1, 7), -128);
  EXPECT_EQ(integer(Fn::Shr, i32, -8, -1), -1);
  EXPECT_EQ(integer(Fn::Shr, u64, -1, 64), 0);
  EXPECT_EQ(integer(Fn::Popcount, i8, -1), 8);
  EXPECT_EQ(integer(Fn::Clz, i16, 0), 16);
  EXPECT_EQ(integer(Fn::Clz, u32, 1), 31);
  EXPECT_EQ(integer(Fn::MulHi, i32, -2, 3), -1);
  EXPECT_EQ(integer(Fn::MulHi, u64, -1, -1), -2);
  EXPECT_EQ(integer(Fn::Not, boolean, 1), 0);
}

TEST(Evaluate, NanIsSkippedOrKept) {
  EXPECT_EQ(real(Fn::Min, f32, NAN, 2), 2);
  EXPECT_EQ(real(Fn::Max, f64, 2, NAN), 2);
  EXPECT_TRUE(std::isnan(real(Fn::MinNan, f32, NAN, 2)));
  EXPECT_TRUE(std::isnan(real(Fn::MaxNan, bf16, 2, NAN)));
  EXPECT_EQ(evaluate({Fn::Ne, f16, boolean}, 0x7E00, 0x7E00), 1);
  EXPECT_EQ(evaluate({Fn::Le, f16, boolean}, 0x7E00, 0x7E00), 0);
}

TEST(Evaluate, FloatsRoundOnce) {
  EXPECT_EQ(real(Fn::Fma, f32, 1 + 0x1p-20, 1 - 0x1p-20, -1), -0x1p-40);
  EXPECT_EQ(real(Fn::Add, f16, 2048, 1), 2048);
  EXPECT_EQ(real(Fn::Mul, e4m3, 256, 2), 448);
  EXPECT_EQ(to_double(f32, evaluate({Fn::Cast, u64, f32}, UINT64_MAX)), 0x1p64);
}

TEST(Evaluate, EveryFunctionTakesArraysInPlace) {
  for (int index = 0; index < static_cast<int>(std::size(kFnTable)); ++index) {
    const auto fn = static_cast<Fn>(index);
    for (const DType type : kAllDTypes) {
      if (info(fn).domain == Domain::Special || !accepts(fn, type)) continue;
      std::vector<Bits> in;
      for (int i = 0; i < 100; ++i) in.push_back(from_integer(type, i - 9));
      std::vector<Bits> out = in;
      const TypedFn typed{fn, type, info(fn).domain == Domain::Compare ? boolean : type};
      evaluate(typed, 98, out.data(), out.data(), &in[1], &in[2]);
      for (int i = 0; i < 98; ++i) ASSERT_EQ(out[i], evaluate(typed, in[i], in[i + 1], in[i + 2])) << info(fn).name;
    }
  }
}

}  // namespace
}  // namespace tw::ir
