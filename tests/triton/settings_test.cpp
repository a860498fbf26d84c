// Triton's environment variables, for files that are read without Python.
#include "helpers/sandbox.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using test::error_of;
using test::ScopedVariable;

/// An entry of the product of 1 + 2^-12 and the identity. The simulator, like a GPU, drops that bit for tf32.
float product(const std::string& options = "", const std::string& prelude = "") {
  Floats x(1);
  const Module module = module_of(prelude + R"(
@triton.jit
def k(x):
    i = tl.arange(0, 16)
    identity = (i[:, None] == i).to(tl.float32)
    tl.store(x, tl.max(tl.dot(identity * (tl.load(x) + 1 + 2 ** -12), identity)" +
                                  options + ")))");
  test::run(Device::named("sim:sm_80"), module.kernel("k"), 1, {x});
  return x[0];
}

TEST(TritonSettings, F32DefaultIsThePrecisionOfADotThatNamesNone) {
  EXPECT_EQ(product(), 1);
  {
    const ScopedVariable variable("TRITON_F32_DEFAULT", "ieee");
    EXPECT_EQ(product(), 1 + 0x1p-12F);
    EXPECT_EQ(product(", allow_tf32=True"), 1 + 0x1p-12F);
    EXPECT_EQ(product(", input_precision='tf32'"), 1);
  }
  const ScopedVariable variable("TRITON_F32_DEFAULT", "exact");
  EXPECT_THAT(error_of([] { product(); }),
              testing::AllOf(HasSubstr("kernel.py:6"), HasSubstr("TRITON_F32_DEFAULT is 'exact'")));
}

TEST(TritonSettings, WhatTheFileItselfSetsPrevails) {
  for (const char* prelude : {"\nimport os\nos.environ['TRITON_F32_DEFAULT'] = 'ieee'",
                              "\nimport os\nos.environ.setdefault('TRITON_INTERPRET', '1')",
                              "\nfrom triton import knobs\nknobs.language.fp32_default = 'ieee'"}) {
    EXPECT_EQ(product("", prelude), 1 + 0x1p-12F) << prelude;
  }
  const ScopedVariable variable("TRITON_F32_DEFAULT", "ieee");
  EXPECT_EQ(product("", "\nimport os\ndel os.environ['TRITON_F32_DEFAULT']"), 1);

  const Module module = module_of(R"(
import os
os.environ.update(TRITON_DEBUG="1", TRITON_DEFAULT_FP_FUSION="0")
@triton.jit
def k(x):
    assert tl.load(x) * tl.load(x) - tl.load(x + 1) != 0, 'the product was rounded'
)");
  Floats x = {1 + 0x1p-12F, 1 + 0x1p-11F};
  EXPECT_THAT(error_of([&] { test::run(Device::cpu(), module.kernel("k"), 1, {x}); }), HasSubstr("was rounded"));
}

TEST(TritonSettings, DebugTurnsAssertsOn) {
  const auto error_with = [](const char* name, const char* value) {
    const ScopedVariable variable(name, value);
    const Module module = module_of("\n@triton.jit\ndef k(n):\n assert n == 0, 'not zero'");
    return error_of([&] { test::run(Device::named("interp"), module.kernel("k"), 1, {5}); });
  };
  EXPECT_THAT(error_with("TRITON_DEBUG", "1"), HasSubstr("not zero"));
  EXPECT_THAT(error_with("TRITON_DEBUG", "True"), HasSubstr("not zero"));
  EXPECT_EQ(error_with("TRITON_DEBUG", "0"), "no error");
  EXPECT_THAT(error_with("TRITON_INTERPRET", "1"), HasSubstr("not zero"));
  EXPECT_THAT(error_with("TRITON_KERNEL_OVERRIDE", "1"), HasSubstr("TRITON_KERNEL_OVERRIDE"));
}

TEST(TritonSettings, FusionCanBeTurnedOffThoughAFusedKernelIsCached) {
  const test::Sandbox sandbox;
  const auto excess = [] {
    Floats x = {1 + 0x1p-12F, 1 + 0x1p-11F};
    const Module module = module_of("\n@triton.jit\ndef k(x):\n tl.store(x, tl.load(x) * tl.load(x) - tl.load(x + 1))");
    test::run(Device::cpu(), module.kernel("k"), 1, {x});
    return x[0];
  };
  excess();
  const ScopedVariable variable("TRITON_DEFAULT_FP_FUSION", "0");
  EXPECT_EQ(excess(), 0);
  EXPECT_EQ(sandbox.compiles(), 2);
}

}  // namespace
}  // namespace tw::triton
