// The limits on kernels. python_test.cpp has those on a module's constants.
#include "helpers/limits.hpp"

#include <fmt/core.h>

#include "front/triton/limits.hpp"
#include "helpers/sandbox.hpp"
#include "triton/harness.hpp"

namespace tw::triton {
namespace {

using test::repeat;
using test::series;
using testing::AllOf;
using testing::ContainsRegex;

/// `p` points at f32, and `n` is an i32.
std::string kernel(const std::string& body) { return "\n@triton.jit\ndef k(p, n):\n " + body + "\n"; }

std::string error_in(const std::function<Module()>& load) {
  Floats memory(1);
  return test::error_of([&] { load().kernel("k").launch(Device::named("interp"), 1, memory.data(), 3); });
}

std::string error_in(const std::string& source) {
  return error_in([&] { return module_of(source); });
}

std::string indented(const std::string& header, int depth) {
  std::string text;
  for (int level = 0; level < depth; ++level) text += header + "\n " + std::string(level + 1, ' ');
  return text + "tl.store(p, 1)";
}

/// One source for each way to nest.
std::vector<std::string> nests(int depth) {
  return {
      kernel("x = " + repeat("(", depth) + "n" + repeat(")", depth)),
      kernel("x = " + repeat("-", depth) + "n"),
      kernel("x = n" + repeat(".to(tl.int32)", depth / 2)),
      kernel("x = " + repeat("1 if n else ", depth) + "n"),
      kernel("x = (n,)\n " + repeat("x = (x,)\n ", depth) + "if n: x = x"),
      kernel(indented("if n:", depth)),
      kernel(indented("for _ in range(n - 2):", depth)),
      kernel("if n == 0: pass\n" + series(" elif n == {0}: tl.store(p, {1})\n", depth)),
      kernel("pass\n" + series(" if n == {0}: return\n tl.store(p, {1})\n", depth)),
  };
}

TEST(Limits, NestingWellBeyondRealUseWorks) {
  for (const std::string& source : nests(100)) EXPECT_EQ(error_in(source), "no error") << source.substr(0, 80);
}

TEST(Limits, DeeperNestingIsRefusedEvenOnASmallStack) {
  const auto refuses_all = [] {
    for (const std::string& source : nests(2000)) {
      EXPECT_THAT(error_in(source), ContainsRegex("^kernel.py:[0-9]+:[0-9]+: error: nested too deeply"))
          << source.substr(0, 80);
    }
  };
  refuses_all();
  test::on_small_stack(refuses_all);
}

TEST(Limits, LongIsNotDeep) {
  EXPECT_EQ(error_in(kernel("pass\n" + series(" v{0} = n + {0}\n if n > {0}: n += v{0}\n", 4000))), "no error");
  EXPECT_EQ(error_in(kernel("for i in tl.static_range(10_000): n += i\n tl.store(p, n)")), "no error");
}

TEST(Limits, EachSizeHasOne) {
  const std::string leaf = "\n@triton.jit\ndef f0(v): return v";
  const std::pair<std::string, const char*> cases[] = {
      {"\nX = (" + repeat("1,", kMaxTokens / 2) + ")", "the limit is 1000000 tokens"},
      {leaf + series("\n@triton.jit\ndef f{0}(v): return f{1}(v)", 70) + kernel("f70(n)"), "calls nest too deeply"},
      {leaf + series("\n@triton.jit\ndef f{0}(v): return f{1}(v) + f{1}(v)", 50) + kernel("f50(n)"), "the limit is"},
      {kernel("for i in tl.static_range(1 << 40): pass"), "the limit is"},
      {kernel("for i in tl.static_range(999):\n  for j in tl.static_range(999): n += j"), "the kernel is too large"},
      {kernel("tl.arange(0, 1 << 21)"), "1048576"},
      {kernel("tl.arange(0, 2048)[:, None] + tl.arange(0, 1024)"), "the limit is 1048576 elements"},
      {kernel("tl.zeros((1,) * 9, tl.int8)"), "axes"},
      {kernel("if n: return (n,) * 65\n return (n,) * 65"), "at most 64 values"},
  };
  for (const auto& [source, cause] : cases) {
    EXPECT_THAT(error_in(source), AllOf(ContainsRegex("^kernel.py:[0-9]+:[0-9]+: error"), HasSubstr(cause)));
  }
}

TEST(Limits, ImportsEnd) {
  const TemporaryFolder folder;
  const auto error_with = [&](const std::string& top) {
    return error_in([&] { return Module::parse("import triton" + top + kernel("n += X"), {}, folder / "kernel.py"); });
  };
  for (int i = 0; i <= kMaxModules; ++i) {
    write_file(folder / fmt::format("m{}.py", i), fmt::format("from m{} import X", i + 1));
    write_file(folder / fmt::format("n{}.py", i), "Y = 1");
  }
  EXPECT_THAT(error_with("\nfrom m0 import X"), HasSubstr("nested too deeply"));
  EXPECT_THAT(
      error_with(series("\nimport n{1}", kMaxModules + 1) + "\nX = sum([" + series("n{1}.Y, ", kMaxModules + 1) + "])"),
      HasSubstr("too many modules are needed"));
}

}  // namespace
}  // namespace tw::triton
