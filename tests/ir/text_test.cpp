#include "ir/text.hpp"

#include <gmock/gmock.h>

#include <random>

#include "helpers/errors.hpp"
#include "ir/builder.hpp"

namespace tw::ir {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// Every kind of operation and every attribute.
const std::string kEverything =
    R"(kernel "all\22of\5cit\0a"(%0: f32* "x" noalias divisor=16, %1: i32** "größe", %2: i64 "n") {
  %3 = const -7 : i32
  %4 = const 0.1 : f32
  %5 = const true : bool
  %6 = const 0x0 : f32*
  %7 = program_id axis=2 : i32
  %8 = num_programs axis=0 : i32
  %9 = multiple_of %7 divisor=8 : i32
  %10 = cast %2 exact : i32
  %11 = iota : i32[6]
  %12 = reshape %11 : i32[2, 3]
  %13 = permute %12 order=[1, 0] : i32[3, 2]
  %14 = gather %11, %11 axis=0 : i32[6]
  %15 = broadcast %4 : f32[2, 2]
  %16 = dot %15, %15, %15 tf32 : f32[2, 2]
  %17 = reduce %16 axis=1 : f32[2] (%18: f32, %19: f32) {
    %20 = max %18, %19 : f32
    yield %20
  }
  %21 = scan %11 axis=0 reverse : i32[6] (%22: i32, %23: i32) {
    yield %22
  }
  %24 = load %0, %5, %4 cache=evict_last volatile : f32
  %25 = atomic %0, %4, %5, %24 kind=compare_exchange memory=acquire_release scope=system : f32
  %26, %27 = for %2, %3, %4 : i32, f32 (%28: i64, %29: i32, %30: f32) {
    barrier
    yield %29, %30
  }
  %31 = while %3 : i32 (%32: i32) {
    yield %5
  } (%33: i32) {
    if %5 {
      store %0, %4, %5
    } {
    }
    yield %33
  }
  target %31 code=3 bits=9
}
)";

TEST(IrText, PrintsWhatItRead) { EXPECT_EQ(print(parse(kEverything)), kEverything); }

TEST(IrText, ReadsAnyNamesCommentsAndWindowsLineEnds) {
  const Function function =
      parse("\xEF\xBB\xBF// a note\r\nkernel \"k\"(%n: i32 \"n\") {\r\n\r\n\t%twice = add %n, %n : i32 // x\r\n}");
  EXPECT_EQ(print(function), "kernel \"k\"(%0: i32 \"n\") {\n  %1 = add %0, %0 : i32\n}\n");
}

TEST(IrText, ConstantsKeepEveryBit) {
  std::mt19937_64 random(1);
  Function function;
  Builder builder(function);
  for (const DType type : kAllDTypes) {
    const Bits sign = Bits{1} << (bits_of(type) - 1);
    for (const Bits bits : {Bits{0}, Bits{1}, sign, sign - 1, ~Bits{0}}) builder.constant({type}, bits);
    for (int i = 0; i < 300; ++i) builder.constant({type}, random());
  }
  const Function read = parse(print(function));
  ASSERT_EQ(read.body().ops.size(), function.body().ops.size());
  for (int i = 0; i < count(read.body().ops); ++i) {
    ASSERT_EQ(read.body().ops[i]->attrs.bits, function.body().ops[i]->attrs.bits) << i;
  }
}

TEST(IrText, CommentsCarryPlacesAndAnnotations) {
  const Function function = parse("kernel \"k\"() {\n  target code=1\n}", "in.ir");
  const PrintOptions options{.locations = true,
                             .target_name = [](const Op&) { return "wait"; },
                             .annotate = [](const Op&) { return "two\nlines"; }};
  EXPECT_THAT(print(function, options), HasSubstr("  wait code=1 bits=0  // two lines in.ir:2:3\n"));
}

TEST(IrText, MistakesNameTheirPlace) {
  const auto error = [](const std::string& line) {
    return test::error_of([&] { parse("kernel \"k\"(%0: i32 \"n\") {\n" + line + "\n}\n", "in.ir"); });
  };
  EXPECT_THAT(error("%1 = add %0, %9 : i32"), StartsWith("in.ir:2:14: error: %9 is not defined"));
  EXPECT_THAT(error("%0 = const 1 : i32"), StartsWith("in.ir:2:1: error: %0 is defined twice"));
  EXPECT_THAT(error("%1 = plus %0, %0 : i32"), StartsWith("in.ir:2:6: error: expected an operation, found 'plus'"));
  EXPECT_THAT(error("%1 = const 1.5 : i32"), StartsWith("in.ir:2:12: error: expected a number"));
  EXPECT_THAT(error("%1 = const 300 : i8"), HasSubstr("not canonical"));
  EXPECT_THAT(error("%1 = iota : int[4]"), StartsWith("in.ir:2:13: error: expected a type"));
}

TEST(IrText, DeepNestingIsRefused) {
  std::string text = "kernel \"k\"(%0: bool \"c\") {\n";
  for (int i = 0; i < 100'000; ++i) text += "if %0 {\n";
  EXPECT_THAT(test::error_of([&] { parse(text); }), HasSubstr("nested too deeply"));
}

TEST(IrText, HasNoComplexTypes) {
  for (const std::string type : {"cf32", "cf64"}) {
    EXPECT_THAT(test::error_of([&] { parse("kernel \"k\"() {\n%0 = const 95 : " + type + "\n}"); }),
                HasSubstr("2:17: error: expected a type"));
  }
}

TEST(IrText, DamagedTextIsRefusedOrRoundTrips) {
  std::mt19937 random(2);
  int refused = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text = kEverything;
    const auto anywhere = [&] { return random() % text.size(); };
    const std::size_t at = anywhere();
    const std::size_t from = anywhere();
    const std::size_t length = random() % 12;
    if (trial % 4 == 0) text.resize(at);
    if (trial % 4 == 1) text.erase(at, length);
    if (trial % 4 == 2) text[at] = static_cast<char>(random());
    if (trial % 4 == 3) text.replace(at, length, text.substr(from, length));
    std::string printed;
    try {
      printed = print(parse(text));
    } catch (const KernelError&) {
      ++refused;
      continue;
    }
    ASSERT_EQ(print(parse(printed)), printed) << text;
  }
  EXPECT_GT(refused, 2000);
}

}  // namespace
}  // namespace tw::ir
