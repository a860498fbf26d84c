// Device asserts and device prints.
#include "tilewright/prints.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

class Messages : public OnDevice {};
TW_ON_EACH_DEVICE(Messages);

TEST_P(Messages, ADeviceAssertAlwaysActsAndAnAssertOnlyInDebugMode) {
  const auto error_with = [](const std::string& options, const std::string& line) {
    return test::error_of(
        [&] { run("\n@triton.jit(" + options + ")\ndef k(n):\n i = tl.arange(0, 8)\n " + line, 1, {5}); });
  };
  EXPECT_THAT(error_with("", "tl.device_assert(i < n, 'too far')"),
              testing::AllOf(HasSubstr("kernel.py:5:2"), HasSubstr("too far")));
  EXPECT_EQ(error_with("", "tl.device_assert(i < n, 'too far', mask=i < 3)"), "no error");
  EXPECT_EQ(error_with("", "assert n == 0, 'not zero'"), "no error");
  EXPECT_THAT(error_with("debug=True", "assert n == 0, 'not zero'"), HasSubstr("not zero"));
}

TEST_P(Messages, PrintsReachTheHandler) {
  std::string printed;
  const auto before = set_print_handler([&](std::string_view line) { printed += line; });
  run(R"(
@triton.jit
def k(n):
    tl.device_print("tile", tl.arange(0, 2) + n)
    print("half", n / 2)
)",
      1, {5});
  set_print_handler(before);
  EXPECT_THAT(printed, testing::AllOf(HasSubstr("tile: 5"), HasSubstr("tile: 6"), HasSubstr("half: 2.5")));
}

TEST_P(Messages, PrintTakesAnyArgumentsAndShowsTheValuesInAnFString) {
  std::vector<std::string> lines;
  const auto before =
      set_print_handler([&](std::string_view line) { lines.emplace_back(line.substr(line.find(") ") + 2)); });
  run(R"(
@triton.jit
def k(n):
    print(n, "is", None, (n / 2, "x"), tl.float16, sep="|")
    print(f"{{{n + 1 = }}} {n / 3:.2f} {n:.1f} {n + 10:#x} of {4:>2}")
    print("a", tl.arange(0, 2) * n, "b", tl.full((3,), 7, tl.int32)[:, None] + tl.zeros((1, 1), tl.int32) > 9, "and")
    print(tl.arange(0, 2), "then", tl.arange(0, 3))
)",
      1, {5});
  set_print_handler(before);
  ASSERT_EQ(lines.size(), 13U);
  EXPECT_EQ(lines[0], "5|is|None|(2.5, 'x')|fp16");
  EXPECT_EQ(lines[1], "{n + 1 = 6} 1.67 5.0 0xf of  4");
  EXPECT_THAT(lines[7], HasSubstr("idx (2, 1) a 5 b "));
  EXPECT_EQ(lines[9], "idx (1) 1");
  EXPECT_EQ(lines[12], "idx (2) then 2");
}

TEST_P(Messages, AFunctionThatCombinesOrMapsMayAssert) {
  const auto error_of_call = [](const std::string& call, int last) {
    Ints x = counting<std::int32_t>(32);
    x.back() = last;
    return test::error_of([&] {
      run(R"(
@triton.jit
def add(a, b):
    tl.device_assert(a + b < 1000, "too large")
    if a > 2000:
        tl.device_assert(False, "never")
    return a + b
@triton.jit
def k(x):
    v = tl.load(x + tl.arange(0, 32))
    tl.store(x, tl.max()" +
              call + " + v * 0))",
          1, {x});
      EXPECT_GE(x[0], 62);
    });
  };
  for (const char* call : {"tl.reduce(v, 0, add)", "tl.associative_scan(v, 0, add)", "tl.map_elementwise(add, v, v)"}) {
    EXPECT_EQ(error_of_call(call, 31), "no error");
    EXPECT_THAT(error_of_call(call, 900), testing::AllOf(HasSubstr("kernel.py:4:5"), HasSubstr("too large")));
  }
}

}  // namespace
}  // namespace tw::triton
