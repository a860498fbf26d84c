#include "support/scalar.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>

namespace tw {
namespace {

struct Format {
  DType type;
  int fraction_bits;
  int bias;
  double largest;
};

constexpr Format kFormats[] = {
    {f16, 10, 15, 65504}, {bf16, 7, 127, 0x1.FEp127}, {e4m3, 3, 7, 448}, {e5m2, 2, 15, 57344}};

Bits sign_bit(DType type) { return Bits{1} << (bits_of(type) - 1); }

TEST(NarrowFloats, EveryPatternHasItsDefinedValue) {
  for (const auto& [type, fraction_bits, bias, largest] : kFormats) {
    for (Bits bits = 0; bits < sign_bit(type); ++bits) {
      const int exponent = static_cast<int>(bits >> fraction_bits);
      const double fraction = std::ldexp(bits % (1 << fraction_bits), -fraction_bits);
      const double defined = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
      if (defined > largest && fraction != 0) {
        ASSERT_TRUE(std::isnan(to_double(type, bits))) << name_of(type) << ' ' << bits;
        continue;
      }
      ASSERT_EQ(to_double(type, bits), defined > largest ? INFINITY : defined) << name_of(type) << ' ' << bits;
      ASSERT_EQ(to_double(type, bits | sign_bit(type)), -to_double(type, bits));
    }
  }
}

TEST(NarrowFloats, RoundOnceToNearestEvenBetweenEveryPair) {
  for (const Format& format : kFormats) {
    const DType type = format.type;
    for (Bits low = 0; to_double(type, low) < format.largest; ++low) {
      const double middle = (to_double(type, low) + to_double(type, low + 1)) / 2;
      ASSERT_EQ(from_double(type, to_double(type, low)), low);
      ASSERT_EQ(from_double(type, std::nextafter(middle, 0)), low);
      ASSERT_EQ(from_double(type, middle), low + low % 2);
      ASSERT_EQ(from_double(type, -std::nextafter(middle, INFINITY)), (low + 1) | sign_bit(type));
    }
  }
}

TEST(NarrowFloats, OverflowToInfinityButFp8Saturates) {
  EXPECT_EQ(from_double(f16, 65519.99), 0x7BFF);
  EXPECT_EQ(from_double(f16, 65520), 0x7C00);
  EXPECT_EQ(from_double(bf16, -1e300), 0xFF80);
  EXPECT_EQ(from_double(e4m3, 480), 0x7E);
  EXPECT_EQ(from_double(e4m3, -INFINITY), 0xFE);
  EXPECT_EQ(from_double(e5m2, INFINITY), 0x7B);
  for (const Format& format : kFormats) {
    EXPECT_TRUE(std::isnan(to_double(format.type, from_double(format.type, NAN))));
    EXPECT_EQ(from_double(format.type, 1e-300), 0);
  }
}

TEST(NarrowFloats, EveryFiniteValuePrintsAsTextThatReadsBack) {
  for (const Format& format : kFormats) {
    for (Bits bits = 0; bits < 2 * sign_bit(format.type); ++bits) {
      if (!std::isfinite(to_double(format.type, bits))) continue;
      ASSERT_EQ(from_double(format.type, std::strtod(format_scalar(format.type, bits).c_str(), nullptr)), bits);
    }
  }
}

TEST(Scalar, PrintsTheFewestDigits) {
  for (const DType type : {f16, bf16, f32, f64, e4m3}) EXPECT_EQ(format_scalar(type, from_double(type, 0.1)), "0.1");
  EXPECT_EQ(format_scalar(f16, 0x7BFF), "65504");
  EXPECT_EQ(format_scalar(f16, 0xFC00), "-inf");
  EXPECT_EQ(format_scalar(i8, from_integer(i8, 200)), "-56");
  EXPECT_EQ(format_scalar(u64, ~Bits{0}), "18446744073709551615");
}

TEST(Scalar, FloatsBecomeIntegersByTruncatingAndSaturating) {
  EXPECT_EQ(from_double(i8, -1.9), ~Bits{0});
  EXPECT_EQ(from_double(i8, 300), 127);
  EXPECT_EQ(from_double(i32, -1e30), from_integer(i32, INT32_MIN));
  EXPECT_EQ(from_double(i64, 0x1p63), INT64_MAX);
  EXPECT_EQ(from_double(u64, 0x1p63), Bits{1} << 63);
  EXPECT_EQ(from_double(u64, INFINITY), UINT64_MAX);
  EXPECT_EQ(from_double(u16, -5), 0);
  EXPECT_EQ(from_double(i32, NAN), 0);
  EXPECT_EQ(from_double(boolean, NAN), 1);
}

TEST(Scalar, WideIntegersRoundToF32Once) {
  EXPECT_EQ(to_double(f32, from_integer(f32, (1LL << 60) + (1LL << 36) + 1)), 0x1.000002p60);
}

TEST(Scalar, MemoryHoldsOnlyTheTypesOwnBytes) {
  unsigned char bytes[] = {9, 9, 9, 9};
  write_scalar(i16, bytes + 1, from_integer(i16, -2));
  EXPECT_EQ(read_scalar(i16, bytes + 1), from_integer(i64, -2));
  EXPECT_EQ(read_scalar(u32, bytes), 0x09FFFE09);
  EXPECT_EQ(read_scalar(boolean, bytes), 1);
}

}  // namespace
}  // namespace tw
