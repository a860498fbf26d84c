#include "ops/expression.hpp"

#include <gmock/gmock.h>

#include "front/tilec/types.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"

namespace tw::ops {
namespace {

using test::error_of;
using testing::HasSubstr;

const std::vector<ExpressionInput> kInputs = {{"h", f16},     {"b", bf16},      {"x", f32},       {"d", f64},
                                              {"u", u8},      {"c", i8},        {"i", i32},       {"l", i64},
                                              {"m", boolean}, {"s", f64, true}, {"n", i64, true}, {"half", f32}};

DType type_of(std::string_view text, std::string_view functions = {}) {
  return compile_expression(text, kInputs, "f", functions)->type;
}

/// With every tensor a tile that holds `tensors`, and both scalars `scalars`.
double value_of(std::string_view text, double tensors, double scalars = 0, std::string_view functions = {}) {
  std::string source =
      fmt::format("{}\n{}__global__ void k(double* out, double t, double s) {{ out[0 ... 4] = f(-0.f, ", functions,
                  compile_expression(text, kInputs, "f", functions)->function);
  for (const ExpressionInput& input : kInputs) {
    source += fmt::format("({}{}){}{}", tilec::spell({input.dtype}), input.is_weak ? "" : "[4]",
                          input.is_weak ? "s" : "t", &input == &kInputs.back() ? "); }" : ", ");
  }
  std::vector<double> out(4);
  test::run(Device::named("interp"), source, 1, {out, tensors, scalars});
  return out[3];
}

std::string mistake_in(std::string_view text, std::string_view functions = {}) {
  return error_of([&] { type_of(text, functions); });
}

TEST(Expression, TypesFollowPyTorch) {
  const std::pair<const char*, DType> cases[] = {{"h * 0.5 * s", f16},
                                                 {"h + b", f32},
                                                 {"h + l", f16},
                                                 {"h + d", f64},
                                                 {"u + c", i16},
                                                 {"u + 1", u8},
                                                 {"c * n", i8},
                                                 {"i * 0.5", f32},
                                                 {"m + 1", i64},
                                                 {"m + m", boolean},
                                                 {"m - m", i32},
                                                 {"h < 1", boolean},
                                                 {"exp(b)", bf16},
                                                 {"exp(i)", f32},
                                                 {"relu(c)", i8},
                                                 {"isnan(h)", boolean},
                                                 {"m ? 1.5 : 0", f32},
                                                 {"m ? h : 0", f16},
                                                 {"where(m, u, 7)", u8},
                                                 {"(bf16)x", bf16},
                                                 {"h * sqrt(2)", f16},
                                                 {"s", f32},
                                                 {"ldexp(h, 3)", f16},
                                                 {"c << 1", i8},
                                                 {"~m", boolean},
                                                 {"(bool)half", boolean},
                                                 {"bitcast<short>(h)", i16}};
  for (const auto& [text, type] : cases) EXPECT_EQ(name_of(type_of(text)), name_of(type)) << text;
}

TEST(Expression, NarrowFloatsAreNotRoundedOnTheWay) {
  EXPECT_EQ(value_of("h * h / h * s", 300, 2), 600);
  EXPECT_EQ(value_of("(f16)(h * h)", 300), INFINITY);
}

TEST(Expression, WeakNumbersLoseNothingThatTheirPartnerCouldHold) {
  EXPECT_EQ(value_of("d * 0.1", 1), 0.1);
  EXPECT_EQ(value_of("x * 0.1", 1), 0.1F);
  EXPECT_EQ(value_of("d * sqrt(2)", 1), std::sqrt(2.0));
  EXPECT_EQ(value_of("min(u, 300)", 200), 200);
  EXPECT_EQ(value_of("u < 300", 200), 1);
  EXPECT_EQ(value_of("i < n", 5, 0x1p32), 1);
  EXPECT_EQ(value_of("l + 9007199254740993 - 9007199254740992", 0), 1);
}

TEST(Expression, SmallIntegersWrap) { EXPECT_EQ(value_of("(u + u) / 2", 200), 72); }

TEST(Expression, CallsTheUsersFunctions) {
  const char* functions = R"(
    __device__ float leaky(float v, float slope) {
      if (v > 0) return v;
      return v * slope;
    }
    __device__ auto twice(auto v) { return v + v; })";
  EXPECT_EQ(value_of("twice(leaky(h, 0.25))", -8, 0, functions), -4);
  EXPECT_EQ(value_of("leaky(h, s)", 8, 0.5, functions), 8);
  EXPECT_EQ(type_of("twice(leaky(h, 0.25))", functions), f16);
  EXPECT_THAT(mistake_in("1 + twice(x, x)", functions), HasSubstr("<expression>:1:5: error: 'twice' takes 1 argument"));
  EXPECT_THAT(mistake_in("g(x)", "__device__ float g(float v) {\n return w; }"), HasSubstr("<functions>:2:9:"));
}

TEST(Expression, SaysWhichInputsItReads) {
  const std::vector<ExpressionInput> inputs = {{"a"}, {"b"}, {"c"}};
  EXPECT_THAT(compile_expression("c - a", inputs, "f")->reads, testing::ElementsAre(true, false, true));
}

TEST(Expression, AMistakeShowsItsColumn) {
  EXPECT_THAT(mistake_in("x + yy"), HasSubstr(":1:5: error: there is no input 'yy'"));
  EXPECT_THAT(mistake_in("x * frob(x)"), HasSubstr(":1:5: error: there is no function 'frob'"));
  EXPECT_THAT(mistake_in("1 + exp(x, x)"), HasSubstr(":1:5: error: 'exp' takes 1 argument"));
  EXPECT_THAT(mistake_in("x % 2"), HasSubstr(":1:3: error: '%' cannot take"));
  EXPECT_THAT(mistake_in("(x + 1"), HasSubstr(":1:7: error: expected ')'"));
  EXPECT_THAT(mistake_in(""), HasSubstr(":1:1: error: expected an expression"));
}

TEST(Expression, HoldsNothingButAnExpression) {
  for (const char* text : {"x; x", "x) + (x", "x\n#define y 1", "#include \"a\"", "x = 1", "x++", "*x", "x[+]", "x, x",
                           "(float*)l", "0 ... 4", "get_program_id(0)", "cumsum(x)", "assert(x)", "\"x\"", "x /* ",
                           "sizeof(x)", "atomic_add(l, 1)", "inline_ptx<int>(\"\", \"=r\", 1)"}) {
    EXPECT_THAT(mistake_in(text), HasSubstr("<expression>:")) << text;
  }
  EXPECT_EQ(value_of("x + 1 // the rest is a comment", 1), 2);
}

TEST(Expression, LongOnesWorkAndEndlessOnesAreRefused) {
  std::string sum = "i";
  for (int i = 0; i < 2000; ++i) sum += "+i";
  EXPECT_EQ(value_of(sum, 1), 2001);
  EXPECT_THAT(mistake_in(std::string(30'000, '(') + "x"), HasSubstr("limit"));
  EXPECT_THAT(mistake_in(std::string(100'000, ' ') + "x"), HasSubstr("limit"));
}

}  // namespace
}  // namespace tw::ops
