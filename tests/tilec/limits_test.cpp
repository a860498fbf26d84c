#include "front/tilec/limits.hpp"

#include "helpers/errors.hpp"
#include "helpers/limits.hpp"
#include "passes/pipeline.hpp"
#include "runtime/compile/codegen.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

std::string kernel(const std::string& body) { return "__global__ void k(int* x, int n) { " + body + " }"; }

/// One source for each way to nest.
std::vector<std::string> nests(int depth) {
  return {
      kernel("*x = " + repeat("(", depth) + "n" + repeat(")", depth) + ";"),
      kernel("*x = " + repeat("- ", depth) + "n;"),
      kernel("*x = " + repeat("(int)", depth) + "n;"),
      kernel("*x = " + repeat("abs(", depth) + "n" + repeat(")", depth) + ";"),
      kernel("*x = " + repeat("n ? 1 : ", depth) + "n;"),
      kernel("*x = " + repeat("n = ", depth) + "1;"),
      kernel("*x = (0 ... 1)" + repeat("[:]", depth) + ";"),
      kernel("x = " + repeat("&*", depth) + "x;"),
      kernel(repeat("typeof((", depth) + "int" + repeat(")n)", depth) + " y;"),
      kernel(repeat("{", depth) + repeat("}", depth)),
      kernel(repeat("while (*x) ", depth) + "break;"),
      kernel(series("if (n == {0}) *x = {1}; else ", depth) + ";"),
      kernel(series("if (n == {0}) return; *x = {1};", depth)),
      "const int c0 = 1;" + series("const int c{0} = c{1};", depth) + kernel(fmt::format("*x = c{};", depth)),
      "#if " + repeat("(", depth) + "1" + repeat(")", depth) + "\n#endif\n" + kernel(""),
  };
}

TEST(Limits, NestingWellBeyondRealUseWorks) {
  for (const std::string& source : nests(200)) EXPECT_EQ(mistake_in(source), "no error");
}

TEST(Limits, DeeperNestingIsRefused) {
  for (const std::string& source : nests(5000)) {
    EXPECT_THAT(mistake_in(source), AllOf(StartsWith("k.tc:1:"), HasSubstr("nested too deeply")))
        << source.substr(0, 80);
  }
}

TEST(Limits, ASmallStackNeverOverflows) {
  on_small_stack([] {
    for (const std::string& source : nests(5000)) EXPECT_THAT(mistake_in(source), HasSubstr("nested too deeply"));
    for (const std::string& source : nests(10)) EXPECT_EQ(mistake_in(source), "no error");
    EXPECT_EQ(mistake_in(kernel("*x = n" + repeat(" + n", 20'000) + ";")), "no error");
  });
}

TEST(Limits, TheBackEndsTakeLongChainsAndDeepNestsOnASmallStack) {
  const std::string tile = "int i[128] = 0 ... 128; int v[128] = x[i];";
  for (const std::string& body :
       {tile + series("v = v * v + {0};", 3000) + "x[i] = v;",
        tile + series("i = (i * {0} + n) % 77;", 1000) + "x[i] = v;",
        tile + series("x += n % {0};", 1000) + "x[i] = v;", tile + series("if (x[{0}]) ", 200) + "x[i] = v;"}) {
    const ir::Function lowered = lower(kernel(body));
    on_small_stack([&] {
      const ir::Function optimized = passes::optimize(passes::finish(lowered));
      for (const runtime::Target target : {runtime::Target{Device::Kind::Cpu}, {Device::Kind::Cuda, 90}}) {
        EXPECT_THAT(runtime::generate(optimized, {}, {}, target).source, HasSubstr("void"));
      }
    });
  }
}

TEST(Limits, AGpuRefusesWhatUnrollsTooFar) {
  const ir::Function lowered = lower(kernel("x[0 ... 1048576] = sort(x[0 ... 1048576], 0);"));
  EXPECT_THAT(error_of([&] {
                runtime::generate(passes::optimize(passes::finish(lowered)), {}, {}, {Device::Kind::Cuda, 90});
              }),
              AllOf(StartsWith("k.tc:1:"), HasSubstr("too large for a GPU: the limit is 500000 instructions")));
}

TEST(Limits, WhatWouldTakeMinutesToCompileIsRefused) {
  const auto error_for = [](const std::string& body, const runtime::Target& target) {
    return error_of([&] { runtime::generate(passes::optimize(passes::finish(lower(kernel(body)))), {}, {}, target); });
  };
  for (const runtime::Target target : {runtime::Target{Device::Kind::Cpu}, {Device::Kind::Cuda, 90}}) {
    EXPECT_THAT(error_for(series("x[n * {0} + 0 ... 128] *= 2;", 1500), target),
                AllOf(StartsWith("k.tc:1:"), HasSubstr("too long to compile: the limit is 2048 loads")));
  }
  EXPECT_THAT(error_for(series("n = n * n + {0};", 10500) + "*x = n;", {Device::Kind::Cpu}),
              HasSubstr("the limit is 20000 elementwise operations"));
}

TEST(Limits, LongIsNotDeep) {
  EXPECT_EQ(mistake_in(kernel("*x = n" + repeat(" && n", 5000) + repeat(", n", 5000) + ";")), "no error");
  EXPECT_EQ(mistake_in(kernel("switch (n) {" + series("case {0}: *x = {1}; break;", 2000) + "}")), "no error");
  EXPECT_EQ(mistake_in("#define M0 1\n" + series("#define M{0} M{1}\n", 5000) + kernel("*x = M5000;")), "no error");
}

TEST(Limits, EachSizeHasOne) {
  const std::pair<std::string, const char*> cases[] = {
      {std::string(tilec::kMaxSourceBytes + 1, ' '), "the source is too large"},
      {std::string(tilec::kMaxTokens + 1, ';'), "the source is too large"},
      {"#define A0 1\n" + series("#define A{0} A{1}+A{1}\n", 40) + kernel("*x = A40;"), "macros expand too far"},
      {"#define A0\n" + series("#define A{0} A{1} A{1}\n", 40) + "A40", "macros expand too far"},
      {"#define Q(a) " + repeat("#a ", 50'000) + "\nQ(" + std::string(100'000, 'x') + ")", "macros expand too far"},
      {"#define P(a) a##a\n#define D(a) P(a)\n" + repeat("D(", 60) + "a" + repeat(")", 60), "macros expand too far"},
      {"int f0(int v) { return v; }" + series("int f{0}(int v) {{ return f{1}(v); }}", 100) + kernel("*x = f100(n);"),
       "calls nest too deeply"},
      {"void f0() {}" + series("void f{0}() {{ f{1}(); f{1}(); }}", 50) + kernel("f50();"), "the kernel is too large"},
      {kernel("int v[65536, 65536];"), "is too large: the limit is 1048576 elements"},
      {kernel("(0 ... 2048)[:, newaxis] + 0 ... 2048;"), "is too large: the limit is 1048576 elements"},
      {kernel("0 ... 2000000000;"), "is too large: the limit is 1048576 elements"},
      {kernel("int v[1, 1, 1, 1, 1, 1, 1, 1, 1];"), "too many axes"},
      {kernel("n[" + repeat("newaxis, ", 8) + "newaxis];"), "9 axes"},
      {"void f(int p0" + series(", int p{0}", 1024) + ") {}", "1024"},
      {"#define F(p0" + series(", p{0}", 1024) + ")", "1024"},
      {kernel("int" + repeat("*", 9) + " p;"), "8 levels of pointers"},
  };
  for (const auto& [source, cause] : cases)
    EXPECT_THAT(mistake_in(source), AllOf(StartsWith("k.tc:"), HasSubstr(cause)));
}

TEST(Limits, IncludesEnd) {
  const Folder folder;
  const tilec::SourceOptions options{.include_dirs = {folder.path()}};
  folder.write("self.h", "#include \"self.h\"\n");
  EXPECT_THAT(mistake_in("#include <self.h>", options), HasSubstr("self.h:1:10: error: includes nest too deeply"));
  folder.write("0.h", "");
  for (int i = 1; i <= 30; ++i)
    folder.write(fmt::format("{}.h", i), repeat(fmt::format("#include <{}.h>\n", i - 1), 2));
  EXPECT_THAT(mistake_in("#include <30.h>", options), HasSubstr("too many includes"));
}

}  // namespace
}  // namespace tw::test
