#include <gmock/gmock.h>

#include <cmath>

#include "cpu/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::Not;

TW_ON_EACH_ISA(Dot);

std::string matmul(const char* type, const char* sum, int tm, int tn, int tk) {
  return fmt::format(
      R"(__global__ void k({1}* c, {0}* a, {0}* b, int M, int N, int K, int am, int ak, int bk, int bn) {{
    auto m = (get_program_id(0) * {2} + 0 ... {2})[:, newaxis];
    auto n = (get_program_id(1) * {3} + 0 ... {3})[newaxis, :];
    {1} sum[{2}, {3}] = 0;
    for (int first = 0; first < K; first += {4}) {{
      auto across = (first + 0 ... {4})[newaxis, :];
      auto down = (first + 0 ... {4})[:, newaxis];
      sum += *?(m < M && across < K)(a + m * am + across * ak) @ *?(down < K && n < N)(b + down * bk + n * bn);
    }}
    *?(m < M && n < N)(c + m * N + n) = sum;
  }})",
      type, sum, tm, tn, tk);
}

std::vector<Data> operands(int m, int n, int k, bool a_by_rows, bool b_by_rows, int least = -4) {
  return {Data::blank(m * n), Data::whole(m * k, least), Data::whole(k * n, least), m, n, k, a_by_rows ? k : 1,
          a_by_rows ? 1 : m,  b_by_rows ? n : 1,         b_by_rows ? 1 : k};
}

TEST_P(Dot, EitherOperandOrderLoadsWholeVectors) {
  for (const bool by_rows : {true, false}) {
    const std::string remarks =
        remarks_of(check(matmul("float", "float", 32, 80, 16), {2, 2, 1}, operands(45, 99, 37, by_rows, by_rows)));
    EXPECT_THAT(remarks, Not(HasSubstr("lane by lane")));
    EXPECT_THAT(remarks, HasSubstr("accumulates in place"));
    EXPECT_THAT(remarks, HasSubstr("skips rows"));
  }
}

TEST_P(Dot, DenseOperandsAreReadWhereTheyLieUpToTheirMasks) {
  const std::string source = R"(__global__ void k(float* c, float* a, float* b, int K) {
    auto k = 0 ... 8;
    c[AT(3, 32, 32)] = *?(k < K)(a + AT(3, 8, 8)) @ *?(k[:, newaxis] < K)(b + AT(8, 32, 32));
  })";
  for (const int depth : {0, 5, 8}) {
    const std::vector<Data> data = {Data::blank(96), Data::whole(24), Data::whole(std::max(1, depth) * 32), depth};
    EXPECT_THAT(remarks_of(check(source, {1, 1, 1}, data)),
                HasSubstr("a is read where it lies; b is read where it lies"));
  }
}

TEST_P(Dot, AMaskOnOneOperandStillLetsTheOthersInfinitiesThrough) {
  check(R"(__global__ void k(float* c, float* a, float* b, int K) {
    c[AT(2, 16, 16)] = *?(0 ... 2 < K)(a + AT(2, 2, 2)) @ (b[AT(2, 16, 16)] / 0.0f);
  })",
        {1, 1, 1}, {Data::blank(32), Data::whole(4, 1, 4), Data::whole(32, 1, 4), 1});
}

TEST_P(Dot, OddTilesOfEachType) {
  check(matmul("half", "float", 13, 21, 7), {2, 2, 1}, operands(20, 30, 10, true, false));
  check(matmul("bfloat16", "float", 1, 3, 40), {2, 1, 1}, operands(2, 3, 50, true, true));
  check(matmul("double", "double", 7, 19, 9), {1, 2, 1}, operands(7, 20, 20, false, true));
  check(matmul("int", "int", 9, 1, 17), {1, 2, 1}, operands(8, 2, 20, true, false));
  check(matmul("long", "long", 4, 6, 1), {1, 1, 1}, operands(4, 5, 3, true, true));
}

TEST_P(Dot, BytesAreExactAtTheirExtremes) {
  for (const auto& [type, depth, value] :
       {std::tuple{"char", 1024, -127}, {"char", 1100, 127}, {"unsigned char", 263, 255}}) {
    check(matmul(type, "int", 2, 4, depth), {1, 1, 1},
          {Data::blank(8), Data::whole(2 * depth, value, value), Data::whole(4 * depth, value, value), 2, 4, depth,
           depth, 1, 4, 1});
  }
}

TEST_P(Dot, GatheredRowsWrappedColumnsAndComputedOperands) {
  check(R"(__global__ void k(float* c, float* a, char* b, int* rows, int N) {
    auto n = (get_program_id(0) * 32 + 0 ... 32)[newaxis, :];
    auto from = a + (*(rows + 0 ... 10))[:, newaxis] * 48;
    float sum[10, 32] = *?(n < N)(c + (0 ... 10)[:, newaxis] * N + n);
    for (int first = 0; first < 48; first += 16) {
      auto k = first + 0 ... 16;
      sum += *(from + k[newaxis, :]) @ ((float[16, 32])*(b + k[:, newaxis] * N + n % N) * 0.5f);
    }
    *?(n < N)(c + (0 ... 10)[:, newaxis] * N + n) = sum;
  })",
        {2, 1, 1}, {Data::whole(500), Data::whole(7 * 48), Data::whole(48 * 50), Data::whole(10, 0, 6), 50});
}

TEST_P(Dot, OneResultFeedsTheNextAndIsStillThereAfterwards) {
  check(R"(__global__ void k(float* out, float* x, int n) {
    float q[12, 16] = *(x + AT(12, 16, 16));
    float sum[12, 16] = 1;
    float seen[12, 16] = 0;
    for (int i = 0; i < n; ++i) {
      float keys[20, 16] = *(x + i * 16 + AT(20, 16, 16));
      float next[12, 16] = sum + (q @ ^keys) @ keys;
      seen += sum;
      sum = next * 0.5f;
    }
    *?((0 ... 12)[:, newaxis] < n)(out + AT(12, 16, 16)) = sum + seen;
    *(out + 192 + 0 ... 16) = sum[+, :];
  })",
        {1, 1, 1}, {Data::blank(208), Data::whole(22 * 16), 3});
}

TEST_P(Dot, ZeroTimesInfinityIsNanInPaddingToo) {
  std::vector<double> b(8 * 16, 1);
  b[5] = INFINITY;
  check(R"(__global__ void k(float* c, float* a, float* b, int M) {
    *(c + AT(16, 16, 16)) = *?((0 ... 16)[:, newaxis] < M)(a + AT(16, 8, 8)) @ *(b + AT(8, 16, 16));
  })",
        {1, 1, 1}, {Data::blank(256), Data::whole(16), Data::of(b), 2});
}

TEST_P(Dot, BatchesOfMixedFp8) {
  check(batched_product(e4m3, e5m2), {1, 1, 1}, {Data::whole(378), Data::whole(1080), Data::blank(420)});
}

}  // namespace
}  // namespace tw::test
