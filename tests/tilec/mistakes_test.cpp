#include <random>

#include "tilec/cases.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// In `text`, a backquote marks the place that the message must name.
struct Mistake {
  std::string text;
  std::string cause;
};

void expect_mistake(std::string source, const std::string& cause) {
  const std::size_t mark = source.find('`');
  source.erase(mark, 1);
  const std::string before = source.substr(0, mark);
  const auto line = 1 + std::count(before.begin(), before.end(), '\n');
  const std::size_t column = mark - before.rfind('\n');
  const std::string message = mistake_in(source);
  EXPECT_THAT(message, StartsWith(fmt::format("k.tc:{}:{}: error: ", line, column))) << source;
  EXPECT_THAT(message.substr(0, message.find('\n')), HasSubstr(cause)) << source;
}

void expect_in_kernel(const std::vector<Mistake>& mistakes) {
  for (const auto& [text, cause] : mistakes) {
    expect_mistake("__global__ void k(float* p, const int* c, int n) {\nfloat v[8], t[4, 8];\n" + text + "\n}", cause);
  }
}

TEST(Mistakes, ShowTheLineAndACaret) {
  EXPECT_EQ(mistake_in("__global__ void k(float* x) {\n\t*x = /* é */ mispelt;\n}"),
            "k.tc:2:15: error: 'mispelt' is not declared\n\t*x = /* é */ mispelt;\n\t             ^");
}

TEST(Mistakes, InSyntax) {
  expect_in_kernel({
      {"n = 1 `n = 2;", "expected ';', found 'n'"},
      {"n = `1\nn = 2;", "expected ';' after '1'"},
      {"`__shared__ float x;", "there is no __shared__"},
      {"n = (1 + `);", "expected an expression"},
      {"`flaot x = 1;", "'flaot' is not the name of a type"},
      {"v = `0...8;", "a range needs a space"},
      {"n = `09;", "malformed number"},
      {"n = `1ulu;", "malformed number"},
      {"n = `99999999999999999999;", "does not fit 64 bits"},
      {"v = `1e39f;", "too large for a float"},
      {"n = `\"text\";", "strings are not supported"},
      {"n = `$;", "found '$'"},
      {"`unsigned float x;", "do not name a type"},
      {"int `n;", "already declared"},
      {"int x __attribute__((`fast));", "unknown attribute 'fast'"},
      {"`break;", "outside any loop"},
      {"switch (n) { case 1: `continue; }", "outside any loop"},
      {"v = *?`n p;", "expected '('"},
  });
}

TEST(Mistakes, NameWhatIsNotSupported) {
  expect_in_kernel({
      {"`goto end;", "goto and labels are not supported"},
      {"`struct pair { int a; };", "structs are not supported"},
      {"n = n`.x;", "structs are not supported"},
      {"int a[4]`[4];", "C arrays are not supported"},
      {"int a[2] = {1, `2};", "initializer lists are not supported"},
      {"static int `count = 0;", "must be const"},
      {"p = `&n;", "variables have none"},
      {"n = v[`0];", "cannot be indexed"},
      {"v = v[2`:4];", "cannot be sliced"},
      {"v`[0] = 1;", "part of a tile cannot be assigned"},
      {"n = v[`-];", "negate a sum"},
      {"char __constant__* table = `calloc(64);", "calloc is not supported"},
      {"switch (n) { case 1: { `case 2: ; } }", "directly in the braces"},
  });
}

TEST(Mistakes, InTypesAndShapes) {
  expect_in_kernel({
      {"v = v `+ 0 ... 4;", "shapes [8] and [4] do not broadcast"},
      {"v `= t;", "cannot convert float[4, 8] to float[8]"},
      {"float `column[4, 1] = t;", "the shapes do not fit"},
      {"*p `= v;", "cannot convert float[8] to float"},
      {"int* `q = p;", "cannot convert float* to int* without a cast"},
      {"n `= p;", "cannot convert float* to int"},
      {"v = v `% 2;", "fmod takes floats"},
      {"p = p `+ 1.5;", "'+' cannot take float* and double"},
      {"n = p `- c;", "'-' cannot take float* and int*"},
      {"v = `~v;", "'~' cannot take float[8]"},
      {"n = `*n;", "needs a pointer"},
      {"n = `*(void*)p;", "pointer to void"},
      {"*c `= 1;", "pointer to const"},
      {"auto q = c + 1; `atomic_add(q, 1);", "pointer to const"},
      {"const int one = 1; one`++;", "'one', which is const"},
      {"n `+ 1 = 2;", "expected a variable"},
      {"if (v `> 0) return;", "a condition must be a scalar, not bool[8]"},
      {"v = *?(`~(v > 0))p;", "a mask must be bool, not int[8]"},
      {"v = v > 0 `? n++ : 0;", "under a condition that is a tile"},
      {"p = n `? p : c;", "no common type"},
      {"float a[`n];", "an extent must be an integer constant"},
      {"float a[`0];", "an extent must be from 1"},
      {"v = 0 `... n;", "must be integer constants"},
      {"v = 8 `... 8;", "is empty"},
      {"n = t`[+];", "names 1 axis, but float[4, 8] has 2"},
      {"t = t[^0, `^0];", "named twice"},
      {"t = t `@ t;", "the inner extents differ"},
      {"t = t `@ (half)^t;", "the element types differ"},
      {"n = `bitcast<long>(n);", "the sizes differ"},
      {"int x = `x + 1;", "before its declaration is complete"},
      {"if (0) n = `missing;", "not declared"},
      {"if constexpr (`n) return;", "must be an integer constant"},
      {"switch (n) { case 1: `case 2 - 1: ; }", "already has this case"},
      {"`static_assert(sizeof v == 4, \"too \" \"wide\");", "static assertion failed: too wide"},
  });
}

TEST(Mistakes, InCallsOfBuiltins) {
  expect_in_kernel({
      {"v = `expo(v);", "there is no function 'expo'"},
      {"v = `modf(v, 1);", "there is no function 'modf'"},
      {"v = `exp(v, 1);", "'exp' takes 1 argument, not 2"},
      {"v = `exp(p);", "argument 1 of 'exp' must be a number, not float*"},
      {"n = `gcd(n, 1.5);", "argument 2 of 'gcd' must be an integer, not double"},
      {"n = `get_program_id(3);", "an integer constant from 0 to 2"},
      {"`atomic_or(p, 1);", "a pointer to an integer"},
      {"v = `reshape(t, 8);", "the numbers of elements differ"},
      {"n = `__debug_barrier();", "this expression is void"},
  });
}

TEST(Mistakes, InFunctions) {
  const std::string caller = "\n__global__ void k(int* x) { *x = f(*x); }";
  const Mistake mistakes[] = {
      {"int f(int v) { return `f(v); }" + caller, "recursion is not supported"},
      {"int f(int v) { return g(v); } int g(int v) { return `f(v); }" + caller, "'f' calls itself"},
      {"auto f(int v) { if (v) return 1; `return 2.f; }" + caller, "returns float here, but int before"},
      {"int f(int v) { `return; }" + caller, "must return a value"},
      {"int `f(int v) { v++; }" + caller, "without returning a value"},
      {"int f(int v) { return 1; } int `f(float v) { return 2; }", "already defined"},
      {"int f() { return 1; }\n__global__ void k(int* x) { *x = `f(2); }", "takes 0 arguments, not 1"},
      {"int f(int v, int* p) { return v; }\n__global__ void k(int* x) { *x = f(0 `... 4, x); }",
       "cannot convert int[4] to int"},
      {"int f(int v) { `while (v > 9) v /= 2; return v; }\n__global__ void k(int* x) { x[0 ... 4] = f(x[0 ... 4]); }",
       "is applied to elements may only compute on scalars"},
      {"__global__ void k() { `return 1; }", "must return no value"},
      {"__global__ int `k() { return 1; }", "a kernel must return void"},
      {"__global__ void k(float `v[4]) {}", "a scalar or a pointer"},
      {"__global__ void k(auto `v) {}", "cannot be auto"},
      {"int `counter;", "must be const"},
      {"__global__ void k() {`", "expected '}', found the end of the text"},
  };
  for (const auto& [text, cause] : mistakes) expect_mistake(text, cause);
}

TEST(Mistakes, InAFunctionNameItsCallers) {
  EXPECT_THAT(
      mistake_in("auto f(auto v) { return v[+]; }\nauto g(auto v) { return f(v); }\nvoid k(int* x) { *x = g(1); }"),
      testing::AllOf(
          StartsWith("k.tc:1:26: error:"),
          testing::EndsWith("\nk.tc:2:25: note: in this call of 'f'\nk.tc:3:23: note: in this call of 'g'")));
}

TEST(Mistakes, InMacrosPointAtTheUse) {
  const std::string macros = "#define INNER(a) (a + lost)\n#define OUTER(a) INNER(a)\n__global__ void k(int* x) {\n";
  expect_mistake(macros + "*x = `OUTER(1); }", "'lost' is not declared");
  expect_mistake(macros + "*x = OUTER(1 + `own); }", "'own' is not declared");
}

/// Whatever the text, the outcome is a kernel or a message for the user, and never an internal error.
TEST(Mistakes, DamagedKernelsNeverBreakTheCompiler) {
  std::vector<std::string> sources;
  for (const Case& one : all_cases()) sources.push_back(source_of(one));
  std::mt19937 random(4);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string text = sources[random() % sources.size()];
    const std::string& donor = sources[random() % sources.size()];
    const auto word_start = [&](const std::string& in) {
      return std::min(in.find(' ', random() % in.size()), in.size());
    };
    const std::size_t at = word_start(text);
    const std::size_t from = word_start(donor);
    text.replace(at, trial % 2 == 0 ? 0 : text.find(' ', at + 1) - at,
                 donor.substr(from, donor.find(' ', from + 1) - from));
    const std::string message = mistake_in(text);
    ASSERT_THAT(message, testing::Not(StartsWith("internal"))) << text;
    refused += message != "no error" ? 1 : 0;
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace tw::test
