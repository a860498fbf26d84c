#include <gmock/gmock.h>

#include "helpers/lowering.hpp"
#include "interp/interpreter.hpp"
#include "ir/builder.hpp"
#include "ir/flow.hpp"

namespace tw {
namespace {

using ir::OpKind;
using test::count_ops;
using test::first_op;
using test::optimized;

/// Runs `k(long* out, ...)` once and gives what it wrote.
std::int64_t result_of(const ir::Function& function, const std::vector<std::int64_t>& integers) {
  std::int64_t out = -1;
  std::vector<Bits> arguments = {reinterpret_cast<Bits>(&out)};
  arguments.insert(arguments.end(), integers.begin(), integers.end());
  interp::run(function, {1, 1, 1}, arguments);
  return out;
}

TEST(Loops, CountAsTheirConditionsSay) {
  for (const char* type : {"int", "long"}) {
    for (const char* header : {"i < to; i += step", "i <= to; i += step", "to > i; i += 3", "i > to; i -= step",
                               "i >= to; i += -step", "to <= i; i -= 2"}) {
      const std::string source = fmt::format(
          "__global__ void k(long* out, {0} from, {0} to, {0} step) {{ long sum = 0; {0} i = from;"
          "for (; {1}) sum = sum * 3 + i; *out = sum * 1000 + i; }}",
          type, header);
      const ir::Function plain = test::unoptimized(source);
      const ir::Function counted = optimized(source);
      ASSERT_EQ(count_ops(counted, OpKind::While), 0) << source;
      for (const int from : {-7, 0, 6}) {
        for (const int to : {-7, -1, 0, 5, 6}) {
          for (const int step : {1, 4}) {
            EXPECT_EQ(result_of(counted, {from, to, step}), result_of(plain, {from, to, step})) << source;
          }
        }
      }
    }
  }
}

TEST(Loads, AMaskedOneReusesAnUnmaskedOneUntilAStore) {
  const auto loads = [](const char* between) {
    return count_ops(
        optimized(fmt::format("__global__ void k(int* x, int* y, int n) {{ int i[8] = 0 ... 8; auto a = x[i]; {} "
                              "y[i] = a + *?(i < n)(x + i); }}",
                              between)),
        OpKind::Load);
  };
  EXPECT_EQ(loads(""), 1);
  EXPECT_EQ(loads("y[0] = 1;"), 2);
}

TEST(Ranges, SettleComparisonsAndRemainders) {
  const ir::Function function =
      optimized("__global__ void k(int* y) { int i[8] = 0 ... 8; y[i] = i < 8 ? i % 9 + i / 8 : 5; }");
  ir::walk(function.body(), [](const ir::Op& op) {
    EXPECT_FALSE(op.is(ir::Fn::Lt) || op.is(ir::Fn::Rem) || op.is(ir::Fn::Div) || op.is(ir::Fn::Select));
  });
}

TEST(Loops, SpanMoreThanAnIntHolds) {
  const ir::Function function = optimized(
      "__global__ void k(long* out, int from, int to) { long n = 1; for (int i = from; i < to; i += 1 << 28) n *= 2; "
      "*out = n; }");
  EXPECT_EQ(result_of(function, {-(7 << 28), 7 << 28}), 1 << 14);
}

TEST(Loops, DoNotCarryWhatTheyAdvanceEvenly) {
  const ir::Function function = optimized(R"(__global__ void k(float* x, int rows, int steps) {
    float* p[8] = x + 0 ... 8;
    for (int row = 0; row < rows; ++row) {
      for (int step = 0; step < steps; ++step) { *p = 1; p += 8; }
      p += 64;
    }
  })");
  ir::walk(function.body(), [](const ir::Op& op) { EXPECT_TRUE(!ir::is_loop(op) || op.results.empty()); });
  EXPECT_EQ(count_ops(function, OpKind::For), 2);
}

TEST(Loops, CarryAScalarForATileThatAdvancesUnevenly) {
  const ir::Function function = optimized(R"(__global__ void k(float* x, int* steps, int n) {
    float* p[8] = x + 0 ... 8;
    for (int i = 0; i < n; ++i) { *p = 1; p += *(steps + i); }
  })");
  EXPECT_THAT(ir::types_of(first_op(function, OpKind::For).results), testing::ElementsAre(ir::Type{i64}));
}

TEST(Loops, LoadInTimeWhatTheyFetchedAheadByATableOfSteps) {
  // out[0] is the result, out[1] to out[4] the steps, and the rest the data.
  const std::string source = R"(__global__ void k(long* out, int trips) {
    long* p[2, 2] = out + 5 + (0 ... 2)[:, newaxis] * 2 + 0 ... 2;
    long tile[2, 2] = *p;
    long sum[2, 2] = 0;
    for (int i = 0; i < trips; ++i) {
      sum = sum * 100 + tile;
      p += out[1 + i];
      tile = *?(i + 1 < trips)p;
    }
    *out = sum[min, min];
  })";
  const ir::Function function = optimized(source);
  ir::walk(function.body(),
           [&](const ir::Op& op) { EXPECT_TRUE(op.kind != OpKind::Load || op.parent != &function.body()); });
  for (const auto& [trips, expected] : {std::pair{0, 0}, {1, 10}, {2, 1013}, {4, 10131114}}) {
    std::vector<std::int64_t> memory = {-1, 3, -2, 3, 1000, 10, 11, 12, 13, 14, 15, 16, 17};
    const std::vector<Bits> arguments = {reinterpret_cast<Bits>(memory.data()), static_cast<Bits>(trips)};
    interp::run(function, {1, 1, 1}, arguments);
    EXPECT_EQ(memory[0], expected);
  }
}

TEST(Simplify, HoistsInvariantsAndMergesRepeats) {
  const ir::Function function = optimized(R"(__global__ void k(float* x, float a, int n) {
    for (int i = 0; i < n; ++i) *(x + i) = exp(a) + exp(a);
  })");
  int found = 0;
  ir::walk(function.body(), [&](const ir::Op& op) {
    if (!op.is(ir::Fn::Exp)) return;
    ++found;
    EXPECT_EQ(op.parent, &function.body());
  });
  EXPECT_EQ(found, 1);
}

TEST(Simplify, GivesALoadTheFillOfItsSelectOnlyIfItFits) {
  const auto fill_of = [](const char* constant) {
    const ir::Function function = optimized(fmt::format(R"(__global__ void k(float* y, half* x, int n) {{
      bool live[8] = 0 ... 8 < n;
      half raw[8] = *?(live)(x + 0 ... 8);
      *(y + 0 ... 8) = live ? (float[8])raw : {};
    }})",
                                                        constant));
    return to_double(f16, *ir::constant_bits(first_op(function, OpKind::Load).operands[2]));
  };
  EXPECT_EQ(fill_of("2.5f"), 2.5);
  EXPECT_EQ(fill_of("0.1f"), 0);
}

TEST(DeadCode, KeepsEffectsAndVolatileLoadsAlone) {
  const ir::Function function = optimized(R"(__global__ void k(int* x, volatile int* flag) {
    int unused = *x;
    int seen = *flag;
    for (int i = 0; i < 9; ++i) unused *= 3;
    atomic_xchg(x, 1);
  })");
  EXPECT_EQ(count_ops(function, OpKind::Load), 1);
  EXPECT_EQ(count_ops(function, OpKind::For), 0);
  EXPECT_EQ(count_ops(function, OpKind::Atomic), 1);
}

}  // namespace
}  // namespace tw
