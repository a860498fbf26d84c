// What kernels cost in sectors, bank conflicts and barriers, as the simulator counts them.
#include <gtest/gtest.h>

#include "cuda/simulate.hpp"

namespace tw {
namespace {

using test::simulate;

constexpr const char* kAdd = R"(__global__ void add(half* z, half* x, half* y, int n) {
  int i[1024] = get_program_id(0) * 1024 + 0 ... 1024;
  *?(i < n)(z + i) = *?(i < n)(x + i) + *?(i < n)(y + i);
})";

TEST(Traffic, AnAlignedAddMovesWholeSectorsInSixteenByteVectors) {
  const sim::Counters counters = simulate(kAdd, {{"n", 4096}}, 90, 4);
  EXPECT_EQ(counters.global_bytes, 3 * 2 * 4096);
  EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes);
  EXPECT_EQ(counters.global_requests * 32 * 16, counters.global_bytes);
  EXPECT_EQ(counters.barriers + counters.shared_requests, 0);
}

TEST(Traffic, AnOddLengthCostsOnlyItsTail) {
  const sim::Counters counters = simulate(kAdd, {{"n", 4095}}, 90, 4);
  EXPECT_EQ(counters.global_bytes, 3 * 2 * 4095);
  EXPECT_EQ(counters.global_requests, 3 * (4096 / 256 + 7));
}

TEST(Traffic, AMisalignedAddIsStillCoalesced) {
  const sim::Counters counters = simulate(kAdd, {{"n", 4096}, {"x", 2}, {"y", 6}, {"z", 10}}, 90, 4);
  EXPECT_EQ(counters.global_sectors, 3 * counters.global_requests);
}

TEST(Traffic, MisalignedInputsOfAnAlignedOutputAreShiftedOutOfVectors) {
  const sim::Counters counters = simulate(kAdd, {{"n", 4096}, {"x", 2}, {"y", 6}}, 90, 4);
  EXPECT_EQ(counters.global_requests, (2 + 2 + 1) * 4096 / 256);
  EXPECT_EQ(counters.barriers + counters.shared_requests, 0);
}

TEST(Traffic, AWideningCastWritesWholeSectors) {
  const sim::Counters counters =
      simulate("__global__ void k(float* y, char* x) { *(y + 0 ... 4096) = *(x + 0 ... 4096); }", {});
  EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes);
  EXPECT_EQ(counters.shared_requests, 0);
}

TEST(Traffic, AWideStoreAfterALoopLeavesTheLoopItsVectors) {
  const sim::Counters counters = simulate(R"(__global__ void k(half* y, half* x, float* sums, int n) {
    int i[4096] = 0 ... 4096;
    float total[4096] = 0;
    for (int row = 0; row < n; ++row) total += *(y + row * 4096 + i) = *(x + row * 4096 + i);
    *(sums + i) = total;
  })",
                                          {{"n", 5}});
  EXPECT_EQ(counters.global_requests * 32 * 16, counters.global_bytes);
}

TEST(Traffic, AWrappedIndexKeepsItsVectors) {
  const sim::Counters counters = simulate(R"(__global__ void k(float* y, float* x, int width) {
    int i[1024] = get_program_id(0) * 1024 + 0 ... 1024;
    *(y + i) = *(x + i / width * 128 + i % width);
  })",
                                          {{"width", 48}}, 90, 2);
  EXPECT_EQ(counters.global_requests * 32 * 16, counters.global_bytes);
}

TEST(Traffic, ATransposeIsCoalescedOnBothSidesWithoutConflicts) {
  for (const char* type : {"float", "double"}) {
    const sim::Counters counters = simulate(fmt::format(R"(__global__ void k({0}* y, {0}* x) {{
      int at[64, 64] = (0 ... 64)[:, newaxis] * 64 + (0 ... 64)[newaxis, :];
      *(y + at) = ^*(x + at);
    }})",
                                                        type),
                                            {});
    EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes) << type;
    EXPECT_GT(counters.shared_requests, 0) << type;
    EXPECT_EQ(counters.bank_conflicts, 0) << type;
  }
}

TEST(Traffic, RowsThatFitAWarpReduceWithoutSharedMemory) {
  const sim::Counters counters = simulate(R"(__global__ void k(float* y, float* x) {
    float v[8, 512] = *(x + (0 ... 8)[:, newaxis] * 512 + (0 ... 512)[newaxis, :]);
    *(y + 0 ... 8) = v[:, +];
  })",
                                          {});
  EXPECT_EQ(counters.barriers + counters.shared_requests, 0);
}

TEST(Traffic, AProductReadsAndStagesItsTilesWithoutConflicts) {
  for (const int arch : {80, 90}) {
    for (const char* b_index : {"k[:, newaxis] * 128 + i[newaxis, :]", "k[:, newaxis] + i[newaxis, :] * 256"}) {
      const sim::Counters counters = simulate(fmt::format(R"(__global__ void k(half* c, half* a, half* b, int depth) {{
        int i[128] = 0 ... 128;
        float sum[128, 128] = 0;
        for (int done = 0; done < depth; done += 64) {{
          int k[64] = done + 0 ... 64;
          sum += *(a + i[:, newaxis] * 256 + k[newaxis, :]) @ *(b + {});
        }}
        *(c + i[:, newaxis] * 128 + i[newaxis, :]) = sum;
      }})",
                                                          b_index),
                                              {{"depth", 256}}, arch);
      EXPECT_GT(counters.shared_requests, 0);
      EXPECT_EQ(counters.bank_conflicts, 0) << arch << " " << b_index;
      EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes) << arch << " " << b_index;
    }
  }
}

TEST(Traffic, TmaLeavesOutThePiecesOfATilePastAnEdge) {
  const auto filled_rows = [](const char* a_index, int rows) {
    const std::string source = fmt::format(R"(__global__ void k(float* c, half* a, half* b, int rows, int depth) {{
      int i[128] = 0 ... 128;
      float sum[128, 128] = 0;
      for (int done = 0; done < depth; done += 64) {{
        int k[64] = done + 0 ... 64;
        sum += *?(i[:, newaxis] < rows)(a + {}) @ *(b + k[:, newaxis] * 128 + i[newaxis, :]);
      }}
      *(c + i[:, newaxis] * 128 + i[newaxis, :]) = sum;
    }})",
                                           a_index);
    return simulate(source, {{"rows", rows}, {"depth", 256}}).filled_bytes / (256 * 2);
  };
  const char* by_rows = "i[:, newaxis] * 256 + k[newaxis, :]";
  EXPECT_EQ(filled_rows(by_rows, 32), 0);
  EXPECT_EQ(filled_rows(by_rows, 61), 3);
  EXPECT_EQ(filled_rows(by_rows, 125), 3);
  EXPECT_EQ(filled_rows("i[:, newaxis] + k[newaxis, :] * 128", 56), 8);
}

}  // namespace
}  // namespace tw
