// Device asserts, device prints and inline PTX.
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

TEST_P(Messages, InlinePtxNeedsAGpu) {
  Ints x = {1, 2, 3, 4};
  const std::string error = test::error_of([&] {
    run(R"(
@triton.jit
def k(x):
    p = x + tl.arange(0, 4)
    low, high = tl.inline_asm_elementwise("shl.b32 $0, $2, 1; shl.b32 $1, $2, 4;", "=&r,=&r,r", [tl.load(p)],
                                          dtype=(tl.int32, tl.int32), is_pure=True, pack=1)
    tl.store(p, low + high)
)",
        1, {x});
  });
  if (device().kind() == Device::Kind::Cuda) {
    EXPECT_THAT(x, ElementsAre(18, 36, 54, 72)) << error;
  } else {
    EXPECT_THAT(error, testing::AllOf(HasSubstr("kernel.py:5:17"), HasSubstr("PTX")));
  }
}

}  // namespace
}  // namespace tw::triton
