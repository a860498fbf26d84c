// Dots of a few rows, whose b is computed as it is needed.
#include <gmock/gmock.h>

#include "cpu/harness.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

TW_ON_EACH_ISA(InnerProducts);

/// Four fields of each u16 become k, with a scale for each `group` of them. A step has `length` of those.
std::string dequantizing(int rows, int length, int group, const char* mask_of_b = "is_weight") {
  return fmt::format(R"(__global__ void k(float* c, half* a, u16* b, half* scales, int N, int L) {{
    auto n = (get_program_id(0) * 6 + 0 ... 6)[:, newaxis, newaxis];
    auto field = (0 ... 4)[newaxis, :, newaxis];
    float sum[{0}, 6] = 1;
    for (int first = 0; first < L; first += {1}) {{
      auto at = first + (0 ... {1})[newaxis, newaxis, :];
      auto is_within = (0 ... {1})[newaxis, newaxis, :] < max(L - first, 0);
      auto is_weight = n < N && is_within;
      auto left = *?(is_within)(a + (0 ... {0})[:, newaxis, newaxis] * 4 * L + field * L + at);
      auto codes = (int)*?(is_weight)(b + n * L + at) >> 4 * field & 15;
      auto weights = (codes - 8) * (float)*?(is_weight)(scales + n * L + (unsigned)at / {2});
      sum += reshape((float)left, {0}, 4 * {1}) @ ^reshape({3} ? weights : 0, 6, 4 * {1});
    }}
    auto column = get_program_id(0) * 6 + 0 ... 6;
    *?(column < N)(c + (0 ... {0})[:, newaxis] * N + column) = sum;
  }})",
                     rows, length, group, mask_of_b);
}

std::vector<Data> operands(int rows, int n, int length) {
  return {Data::blank(rows * n),
          Data::whole(rows * 4 * length),
          Data::whole(n * length, 0, 65535),
          Data::whole(n * length),
          n,
          length};
}

TEST_P(InnerProducts, FieldsOfWordsNeverReachScratch) {
  const cpu::Compiled compiled = check(dequantizing(1, 256, 8), {2, 1, 1}, operands(1, 11, 300));
  EXPECT_THAT(remarks_of(compiled), HasSubstr("f32 as inner products"));
  EXPECT_LT(compiled.plan.scratch_bytes, 2 * 4 * 256 * sizeof(float));
}

TEST_P(InnerProducts, AnyRowsLengthsAndGroups) {
  check(dequantizing(4, 64, 2), {2, 1, 1}, operands(4, 7, 77));
  check(dequantizing(3, 21, 32), {1, 1, 1}, operands(3, 5, 50));
  check(dequantizing(2, 32, 4, "n < N"), {1, 1, 1}, operands(2, 6, 41));
}

TEST_P(InnerProducts, BMayHaveOtherUsersAndOutliveTheLoop) {
  check(R"(__global__ void k(float* c, float* copy, float* a, int* b) {
    auto fields = (float)((*(b + AT(8, 16, 16)))[:, newaxis, :] >> (0 ... 2)[:, newaxis] * 4 & 15);
    auto right = reshape(fields, 8, 32);
    float sum[2, 8] = 0;
    for (int step = 0; step < 3; ++step) sum += *(a + step * 64 + AT(2, 32, 32)) @ ^right;
    *(c + AT(2, 8, 8)) = sum + *(a + AT(2, 32, 32)) @ ^right;
    *(copy + AT(8, 32, 32)) = right;
  })",
        {1, 1, 1}, {Data::blank(16), Data::blank(256), Data::whole(192), Data::whole(128, 0, 255)});
}

TEST_P(InnerProducts, AStoreBeforeTheDotDoesNotReachItsOperand) {
  check(R"(__global__ void k(float* c, float* a, int* b) {
    auto right = reshape((float)((*(b + AT(8, 16, 16)))[:, newaxis, :] >> (0 ... 2)[:, newaxis] * 4 & 15), 8, 32);
    *(b + AT(8, 16, 16)) = 0;
    *(c + AT(2, 8, 8)) = *(a + AT(2, 32, 32)) @ ^right;
  })",
        {1, 1, 1}, {Data::blank(16), Data::whole(64), Data::whole(128, 0, 255)});
}

TEST_P(InnerProducts, WhatOnlyOneSideMasksStillCounts) {
  const double infinity = std::numeric_limits<double>::infinity();
  std::vector<double> a(40, 1);
  a[30] = infinity;
  check(R"(__global__ void k(double* c, double* a, double* b, int K) {
    *(c + AT(1, 3, 3)) = *(a + AT(1, 40, 40)) @ ^*?(0 ... 40 < K)(b + AT(3, 40, K));
  })",
        {1, 1, 1}, {Data::blank(3), Data::of(a), Data::whole(60), 20});
}

TEST_P(InnerProducts, NeighboursThatShareAnElementLoadItOnce) {
  for (const char* type : {"half", "char", "float", "long"}) {
    const cpu::Compiled compiled = check(fmt::format(R"(__global__ void k({0}* y, {0}* x, {0}* z, int N) {{
      auto i = get_program_id(0) * 64 + 0 ... 64;
      *(y + i) = i < N && i % 3 != 0 ? *(x + i / 2) : 7;
      *(z + i) = *?(i < N)(x + i / 32 * 5);
    }})",
                                                     type),
                                         {2, 1, 1}, {Data::blank(128), Data::whole(46), Data::blank(128), 91});
    EXPECT_THAT(remarks_of(compiled), testing::Not(HasSubstr("lane by lane"))) << type;
  }
}

}  // namespace
}  // namespace tw::test
