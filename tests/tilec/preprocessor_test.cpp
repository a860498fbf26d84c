#include "front/tilec/preprocessor.hpp"

#include "helpers/errors.hpp"
#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// The tokens, with one space between each two; or the message of a mistake.
std::string expand(const std::string& text, const tilec::SourceOptions& options = {},
                   const std::string& path = "k.tc") {
  std::string output;
  const std::string error = error_of([&] {
    tilec::TextPool pool;
    for (const tilec::Token& token : tilec::preprocess({path, text}, options, pool)) {
      if (!token.is_end()) output += (output.empty() ? "" : " ") + std::string(token.text);
    }
  });
  return error == "no error" ? output : error;
}

TEST(Lexer, TakesTheLongestToken) {
  EXPECT_EQ(expand("a+++b<<=c...d*?(m)1e+3f .5 0 ...8 a/**/b 'x' \"s//\\\"\"// c"),
            "a ++ + b <<= c ... d * ? ( m ) 1e+3f .5 0 ... 8 a b 'x' \"s//\\\"\"");
}

TEST(Lexer, ReadsFilesAsEditorsSaveThem) {
  EXPECT_EQ(expand("\xEF\xBB\xBF#define A \\ \r\n\t1 // größe\r\nlo\\\r\nng A\r#define B 2\rB"), "long 1 2");
  EXPECT_THAT(expand("\xFF\xFEx"), HasSubstr("UTF-16"));
  EXPECT_THAT(expand("a \\\n/* é\n*/\n/* é */\t/* open"), StartsWith("k.tc:4:9: error: this comment is never closed"));
}

TEST(Macros, RescanButNeverRecurse) {
  EXPECT_EQ(expand("#define x x + y\n#define y x\nx y"), "x + x x + y");
  EXPECT_EQ(expand("#define f(a) a*g\n#define g(a) f(a)\nf(2)(9)"), "2 * 9 * g");
  EXPECT_EQ(expand("#define f(a) [a]\n#define name f\nf(f(1)) name\n(2) f + name"), "[ [ 1 ] ] [ 2 ] f + f");
  EXPECT_EQ(expand("#define id(a) a\n#define self id(self)\nid(self) id(id)(1)"), "self id ( 1 )");
  EXPECT_EQ(expand("#define f (a)\n#define g() 1\n#define h(a, b) b a\nf g() h((1, 2), )"), "( a ) 1 ( 1 , 2 )");
}

TEST(Macros, QuoteAndPaste) {
  const std::string macros = "#define S(a) #a\n#define X(a) S(a)\n#define P(a, b, c) a ## b ## c\n#define N 4\n";
  EXPECT_EQ(expand(macros + R"(S( N  +"\n") X(N+ N) S())"), R"("N +\"\\n\"" "4+ 4" "")");
  EXPECT_EQ(expand(macros + "P(a, N, 1) P(, N, ) P(,,) P(x y, , z w) P(<, <, =)"), "aN1 4 x yz w <<=");
  EXPECT_EQ(expand(macros + "PASTER(N, N, x) EVALUATOR(N, N, x)"), "NxN 4x4");
  EXPECT_THAT(expand(macros + "P(+, -, )"), StartsWith("k.tc:5:1: error: pasting '+' and '-' gives no token"));
}

TEST(Macros, TakeVariableArguments) {
  EXPECT_EQ(expand("#define F(a, ...) a(__VA_ARGS__) #__VA_ARGS__\nF(f) F(g, 1, 2)"), R"(f ( ) "" g ( 1 , 2 ) "1, 2")");
  EXPECT_EQ(expand("#define F(a, rest...) f(a, ## rest)\nF(1) F(1, 2)"), "f ( 1 ) f ( 1 , 2 )");
  EXPECT_EQ(expand("#define F(...) f(0 __VA_OPT__(, (1),) __VA_ARGS__)\nF() F(2)"), "f ( 0 ) f ( 0 , ( 1 ) , 2 )");
}

TEST(Macros, HostDefinesAreAnyTokens) {
  const tilec::SourceOptions options{
      {{"SHAPE", "TM,TK"}, {"AT", ":,newaxis"}, {"TM", "(1+\n2)"}, {"EMPTY", ""}, {"F(x)", "^x"}, {"true", "2"}}};
  EXPECT_EQ(expand("t[SHAPE][AT] EMPTY F(a) true", options), "t [ ( 1 + 2 ) , TK ] [ : , newaxis ] ^ a 2");
  EXPECT_EQ(expand("A", {{{"A", "1\n#error text stays text"}}}), "1 # error text stays text");
  EXPECT_THAT(expand("", {{{"A B", "1"}}}), HasSubstr("'A B' cannot name a macro"));
}

TEST(Conditionals, ChooseOneGroup) {
  EXPECT_EQ(expand("#define A 2\n#if A == 1\na\n#elif A == 2\nb\n#ifndef A\nc\n#else\nd\n#endif\n#elif "
                   "1/0\ne\n#else\nf\n#endif"),
            "b d");
  EXPECT_EQ(expand("#if 0\n#bogus don't $\n#if (\n#else\na\n#endif\n#error no\n#endif\n#\n#pragma unroll\nb"), "b");
  EXPECT_EQ(expand("#define A\n#undef A\n#ifdef A\na\n#endif\n#define F(x) x\nF(\n#ifdef F\nb\n#endif\n)"), "b");
}

TEST(Conditionals, ComputeAsC) {
  for (const std::string holds : {"defined A && !defined(B) && HAS_A", "UNKNOWN == 0", "true", "-1 > 0u",
                                  "-1 < 0xFFFFFFFF", "1 << 40 > 0", "-7 / 2 == -3 && -7 % 2 == -1", "1 || 1 / 0",
                                  "0 ? 1 / 0 : ~0 == -1", "1 + 2 * 3 == 7 & 'a' == 97", "__LINE__ == 3"}) {
    EXPECT_EQ(expand("#define A\n#define HAS_A defined(A)\n#if " + holds + "\nyes\n#endif"), "yes") << holds;
  }
}

TEST(Directives, MistakesNameTheirPlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"\n #error TM is (too) big", "k.tc:2:3: error: #error TM is (too) big"},
      {"#if 1\n", "k.tc:1:2: error: this conditional has no #endif"},
      {"#endif", "k.tc:1:2: error: #endif without #if"},
      {"#if 1\n#else\n#elif 1\n#endif", "k.tc:3:2: error: #elif after #else"},
      {"#if\n#endif", "k.tc:1:2: error: expected a value"},
      {"#if 1 / 0\n#endif", "k.tc:1:7: error: division by zero"},
      {"#if 1.5\n#endif", "k.tc:1:5: error: the preprocessor computes with integers only"},
      {"#define 1", "k.tc:1:9: error: expected the name of a macro"},
      {"#define F(a, a)", "k.tc:1:14: error: the parameter 'a' is named twice"},
      {"#define F(a) #b", "k.tc:1:14: error: expected a parameter"},
      {"#define F a ##", "k.tc:1:13: error: '##' needs a token on each side"},
      {"#define F(a) a\n F(1, 2)", "k.tc:2:2: error: macro 'F' takes 1 argument, not 2"},
      {"#define F(a) a\n F(1", "k.tc:2:2: error: the arguments of macro 'F' are never closed"},
      {"#import x", "k.tc:1:2: error: unknown directive 'import'"},
      {"#include \"absent.h\"", "k.tc:1:10: error: cannot find the file 'absent.h'"},
      {"#line 70 \"gen.py\"\n\n#error here", "gen.py:71:2: error: #error here"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(expand(text), StartsWith(message));
}

TEST(Directives, LineRenumbers) {
  EXPECT_EQ(expand("#define HERE __LINE__\nHERE\n#line 50\nHERE __FILE__\n# 7 \"a.c\"\nHERE __FILE__"),
            R"(2 50 "k.tc" 7 "a.c")");
}

TEST(Includes, SearchBesideTheFileAndThenThePath) {
  const Folder folder;
  folder.write("a.h", "beside");
  folder.write("lib/a.h", "#pragma once\nlibrary\n#include \"sub/b c.h\"");
  folder.write("lib/sub/b c.h", "nested");
  const std::string bad = folder.write("bad.h", "\n#error inside");
  const tilec::SourceOptions options{.include_dirs = {folder.path() + "/none", folder.path() + "/lib"}};
  const std::string main = folder.path() + "/k.tc";
  EXPECT_EQ(expand("#include \"a.h\"\n#define A <a.h>\n#include A\n#include \"lib/./a.h\"\nend", options, main),
            "beside library nested end");
  EXPECT_THAT(expand("#include \"bad.h\"", options, main), StartsWith(bad + ":2:2: error:"));
  EXPECT_THAT(expand("#include \"lib\"", options, main), HasSubstr("cannot find"));
}

}  // namespace
}  // namespace tw::test
