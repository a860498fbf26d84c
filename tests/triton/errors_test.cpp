#include "front/triton/triton.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

/// The body starts on line 5. `p` points at f32, `n` is an i32, and `i` is tl.arange(0, 4).
std::string error_in(const std::string& body) {
  Floats memory(4);
  return test::error_of([&] {
    const Module module = module_of("\n@triton.jit\ndef k(p, n):\n i = tl.arange(0, 4)\n " + body);
    module.kernel("k").launch(Device::named("interp"), 1, memory.data(), 3);
  });
}

TEST(Errors, NameTheCauseAndThePlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"x = y", "5:6: error: 'y' is not defined"},
      {"tl.arange(0, n)", "5:2: error: 'end' of 'tl.arange' must be an integer constant, not a run-time int32"},
      {"tl.extern_elementwise(i)", "5:2: error: 'tl.extern_elementwise' is not supported"},
      {"tl.dot_scaled(i[:, None], None, 'e3m2', i[None, :], None, 'e4m3')", "must be 'e2m1', 'e4m3', 'e5m2'"},
      {"tl.dot_scaled(i[:, None], None, 'e4m3', i[None, :], None, 'e4m3')", "must be a tile of fp8e4nv"},
      {"i.squeeze(0)", "must be an axis of extent 1"},
      {"if i.numel != 8: raise ValueError()", "5:19: error: compiling has reached this 'raise'"},
      {"tl.load(p, masks=i)", "'tl.load' has no parameter 'masks'"},
      {"tl.load(p, other=1)", "'other' needs a 'mask'"},
      {"tl.load(n)", "'pointer' of 'tl.load' must be a pointer, not a run-time int32"},
      {"tl.store(p, i)", "cannot broadcast the value from [4] to []"},
      {"x = i + tl.arange(0, 8)", "5:8: error: shapes [4] and [8] do not broadcast"},
      {"x = i.to(tl.int8) + 300", "the constant 300 does not fit int8"},
      {"x = p * 2", "'*' cannot take a run-time pointer<fp32> and the constant 2"},
      {"x = i[0]", "a tensor takes only ':' and None as indices"},
      {"i[0] = 1", "part of a tensor cannot be assigned to"},
      {"tl.exp(i)", "'x' of 'tl.exp' must be a float"},
      {"tl.sum(i, 1)", "there is no axis 1"},
      {"i.to(tl.float16, bitcast=True)", "their sizes differ"},
      {"i.to(tl.float8e4b15)", "must be a type that is supported"},
      {"tl.zeros((2048, 1024), tl.int8)", "too large"},
      {"tl.dot(i[:, None], i[:, None])", "cannot multiply int32[4, 1] by int32[4, 1]"},
      {"tl.static_assert(i.numel == 5, f'got {i.shape}')", "static assertion failed: got (4,)"},
      {"if i > 0: pass", "a condition must be a scalar, not int1[4]"},
      {"if n: x = 1\n y = x", "6:6: error: 'x' is set by only one arm of the 'if' on line 5"},
      {"if n: i = 1.0\n y = i", "'i' is fp32 after one arm of the 'if' on line 5, but int32[4] after the other"},
      {"for j in range(n): x = j\n y = x", "'x' exists only inside the loop on line 5"},
      {"for j in range(n): i += 0.5", "5:2: error: 'i' is int32[4] before the loop, but fp32[4] in it"},
      {"for j in tl.static_range(n): pass", "must be an integer constant"},
      {"for j in tl.static_range(200_000): i += n", "too large"},
      {"x = 1 if n else 1.0", "the arms of this conditional differ: int32 and fp32"},
      {"if n: return 1\n return 1.0", "this returns fp32, but an earlier return gives int32"},
      {"k(p, n)", "calls nest too deeply"},
      {"break", "not inside a loop"},
      {"with n: pass", "a kernel cannot have this kind of statement"},
      {"a, b = 1, 2, 3", "cannot unpack 3 values into 2"},
      {"f(n)\ndef f(x): return x", "'f' is not a @triton.jit function"},
      {"f(n)\n@triton.jit\ndef f(x): return x.size", "kernel.py:5:2: note: in this call of 'f'"},
      {"tl.reduce(i, 0, lambda a, b: a + tl.load(p).to(tl.int32))", "kernel.py:5:"},
  };
  for (const auto& [body, message] : cases) EXPECT_THAT(error_in(body), HasSubstr(message)) << body;
}

TEST(Check, FindsWhatIsUnsupportedWithoutArguments) {
  const Unit unit({"kernel.py", R"(import triton, triton.language as tl
from elsewhere import helper
NEW = hasattr(tl, "novelty")

@triton.jit
def inner(x):
    return x.frobnicate()

@triton.autotune([], key=['size'])
@triton.jit
def good(p, FLAG: tl.constexpr):
    if NEW:
        tl.novelty()
    tl.store(p, sum([v for v in (1, 2)]))

@triton.jit
def bad(p, FLAG: tl.constexpr):
    if FLAG:
        tl.novel_fold(helper(p), tl.load(p, colour=1))
    try: inner(p)
    finally: inner(p)

@gluon.jit
def low(p): pass
)"},
                  {});
  const std::vector<Finding> findings = unit.check();
  ASSERT_EQ(findings.size(), 4);
  EXPECT_THAT(findings[3].problems, ElementsAre("kernel.py:24:5: error: Gluon is not supported"));
  EXPECT_FALSE(findings[0].is_entry);
  EXPECT_EQ(findings[1].place, "kernel.py:11:5");
  EXPECT_THAT(findings[1].problems, ElementsAre());
  EXPECT_THAT(findings[1].notices,
              ElementsAre("kernel.py:11:5: 'size' in the 'key' of triton.autotune is no parameter of 'good'"));
  EXPECT_THAT(findings[2].problems,
              ElementsAre(HasSubstr("19:9: error: 'tl.novel_fold' is not supported"),
                          HasSubstr("19:23: error: 'elsewhere.helper'"),
                          HasSubstr("19:34: error: 'tl.load' has no parameter 'colour'"), HasSubstr("20:5: error:"),
                          HasSubstr("7:12: error: the method 'frobnicate'")));
}

}  // namespace
}  // namespace tw::triton
