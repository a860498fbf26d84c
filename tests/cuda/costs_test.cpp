// What ordinary ways of writing a kernel cost a warp, as the simulator counts it.
#include <gtest/gtest.h>

#include "cuda/simulate.hpp"

namespace tw {
namespace {

using sim::Counters;

struct Cost {
  double instructions;
  double requests;
  double waits;
  double divisions;
  double shuffles;
  double barriers;
};

/// Of one iteration of a loop that runs `n` times.
Cost iteration_of(const std::string& source, int warps, test::Arguments arguments = {}) {
  constexpr int kIterations = 16;
  const auto run = [&](int n) {
    arguments["n"] = n;
    return test::simulate(source, arguments, 90, 1, {.num_warps = warps});
  };
  const Counters few = run(kIterations);
  const Counters many = run(2 * kIterations);
  const auto each = [&](std::int64_t Counters::*counter) {
    return static_cast<double>(many.*counter - few.*counter) / kIterations / warps;
  };
  return {each(&Counters::instructions), each(&Counters::global_requests), each(&Counters::memory_waits),
          each(&Counters::divisions),    each(&Counters::shuffles),        each(&Counters::barriers) * warps};
}

Counters in_one_warp(const std::string& source, const test::Arguments& arguments = {}) {
  return test::simulate(source, arguments, 90, 1, {.num_warps = 1});
}

TEST(LoopCosts, AnInvariantDivisionIsMadeOnce) {
  const Cost cost = iteration_of(R"(__global__ void k(float* y, float* scales, int n, long group) {
    long column[1024] = 0 ... 1024;
    float total[1024] = 0;
    for (int i = 0; i < n; ++i) total += *(scales + column / group * n + i);
    *(y + column) = total;
  })",
                                 1, {{"group", 129}});
  EXPECT_EQ(cost.divisions, 0);
}

TEST(LoopCosts, AnInvariantQuotientThatAVectorSharesIsKept) {
  const Cost cost = iteration_of(R"(__global__ void k(int* y, int n, int group) {
    int column[128] = 0 ... 128;
    for (int i = 0; i < n; ++i) *(y + i * 128 + column) += column / group + (column / group < 2 ? i : 0);
  })",
                                 1, {{"group", 16}});
  EXPECT_EQ(cost.divisions, 0);
}

// Welford's method keeps a count for each element, and it is the same along a row.
TEST(LoopCosts, ACountThatARowSharesIsInvertedOnce) {
  const auto cost_with = [](std::string_view is_counted) {
    return iteration_of(fmt::format(R"(__global__ void k(float* y, float* x, int n, int rows) {{
      auto at = (0 ... 2)[:, newaxis] * 512 + 0 ... 512;
      float mean[2, 512] = 0, weight[2, 512] = 0;
      for (int i = 0; i < n; ++i) {{
        if (i > 0) weight = select({}, weight + 1, weight);
        mean += (*(x + i * 1024 + at) - mean) / (weight + 1);
      }}
      *(y + at) = mean;
    }})",
                                    is_counted),
                        1, {{"rows", 1}});
  };
  // Each of a thread's 32 elements is spared a sum, a selection and two moves, and gets one more product.
  EXPECT_LE(cost_with("(0 ... 2)[:, newaxis] < rows").instructions, cost_with("at < rows").instructions - 2 * 32);
}

TEST(LoopCosts, SmallLoadsOfSeveralIterationsWaitTogether) {
  const Cost cost = iteration_of(R"(__global__ void k(float* y, float* parts, float* logs, int n) {
    float total[32] = 0;
    for (int i = 0; i < n; ++i) total = total * exp(*(logs + i)) + *(parts + i * 32 + 0 ... 32);
    *(y + 0 ... 32) = total;
  })",
                                 1);
  EXPECT_EQ(cost.requests, 2);
  EXPECT_LE(cost.waits, 0.125);
}

TEST(LoopCosts, FourIterationsWaitTogetherToo) {
  const Counters counters = in_one_warp(R"(__global__ void k(float* y, float* x, int n) {
    float total[32] = 0;
    for (int i = 0; i < n; ++i) total += *(x + i * 32 + 0 ... 32);
    *(y + 0 ... 32) = total;
  })",
                                        {{"n", 4}});
  EXPECT_EQ(counters.memory_waits, 1);
}

TEST(LoopCosts, ABroadcastVectorIsLoadedOnce) {
  const Cost cost = iteration_of(R"(__global__ void k(float* y, float* keys, float* values, int n) {
    int r[32] = 0 ... 32;
    float state[32, 32] = *(y + r[:, newaxis] + r[newaxis, :] * 32);
    for (int i = 0; i < n; ++i) state += (*(values + i * 32 + r))[:, newaxis] * (*(keys + i * 32 + r))[newaxis, :];
    *(y + r[:, newaxis] + r[newaxis, :] * 32) = state;
  })",
                                 1);
  EXPECT_EQ(cost.requests, 2);
  EXPECT_EQ(cost.barriers, 0);
}

TEST(LoopCosts, ASearchKeepsItsLayout) {
  const Cost cost = iteration_of(R"(__global__ void k(int* y, float* x, float* table, int n) {
    float wanted[1024] = *(x + 0 ... 1024);
    int low[1024] = 0, high[1024] = 255;
    for (int i = 0; i < n; ++i) {
      int middle[1024] = (low + high) / 2;
      bool is_above[1024] = wanted > *(table + middle);
      low = is_above ? middle : low;
      high = is_above ? high : middle;
    }
    *(y + 0 ... 1024) = low;
  })",
                                 4);
  EXPECT_EQ(cost.barriers + cost.shuffles, 0);
  EXPECT_LE(cost.instructions, 8 * 11);
}

TEST(LoopCosts, ScalesBesideADotAreLoadedOnceAndAhead) {
  const Cost cost = iteration_of(R"(__global__ void k(float* c, e4m3* a, e4m3* b, float* rows, float* columns, int n) {
    int m[64] = 0 ... 64, j[128] = 0 ... 128, k[32] = 0 ... 32;
    float sum[64, 128] = 0;
    for (int i = 0; i < n; ++i) {
      float part[64, 128] = *(a + m[:, newaxis] * 1024 + i * 32 + k) @ *(b + j * 1024 + (i * 32 + k)[:, newaxis]);
      sum += part * (*(rows + m * n + i))[:, newaxis] * (*(columns + j / 128 * n + i))[newaxis, :];
    }
    *(c + m[:, newaxis] * 128 + j) = sum;
  })",
                                 4);
  EXPECT_LE(cost.requests, 3);
  EXPECT_EQ(cost.barriers + cost.divisions + cost.shuffles, 0);
}

TEST(Costs, AQuotientAndItsRemainderTakeOneDivision) {
  const Counters counters =
      in_one_warp("__global__ void k(int* y, int a, int b) { *y = a / b; *(y + 1) = a % b; }", {{"a", 77}, {"b", 5}});
  EXPECT_EQ(counters.divisions, 1);
}

TEST(Costs, IndependentLoadsWaitTogether) {
  const Counters counters = in_one_warp(R"(__global__ void k(float* y, float* a, float* b, float* c) {
    int i[128] = 0 ... 128;
    float first = (*(a + i))[+];
    float second = (*(b + i))[max];
    *(y + i) = *(c + i) * first + second;
  })");
  EXPECT_EQ(counters.memory_waits, 1);
}

TEST(Costs, HalvesAreMultipliedInPairs) {
  const auto instructions = [](const char* formula) {
    return in_one_warp(fmt::format("__global__ void k(half* y, half* x) {{ int i[1024] = 0 ... 1024; "
                                   "half a[1024] = *(x + i), b[1024] = *(y + i); *(y + i) = {}; }}",
                                   formula))
        .instructions;
  };
  EXPECT_EQ(instructions("a * b * a") - instructions("a * b"), 1024 / 32 / 2);
}

TEST(Costs, AnIndexIsComparedOnceForAVectorOrWithoutASum) {
  const auto instructions = [](const char* condition) {
    return in_one_warp(fmt::format("__global__ void k(float* y, int start, int n) {{ int i[1024] = start + 0 ... 1024; "
                                   "*(y + 0 ... 1024) = select({}, *(y + 0 ... 1024), 1.f); }}",
                                   condition),
                       {{"start", 16}, {"n", 512}})
        .instructions;
  };
  constexpr int kElements = 1024 / 32;
  constexpr int kSetUp = 8;
  EXPECT_LE(instructions("i < n") - instructions("start < n"), 2 * kElements / 4 + kSetUp);
  EXPECT_LE(instructions("i == n") - instructions("start == n"), kElements + kSetUp);
}

TEST(Costs, ASquareIsAProduct) {
  const auto instructions = [](const char* formula) {
    return in_one_warp(fmt::format("__global__ void k(float* y) {{ float x[128] = *(y + 0 ... 128); "
                                   "*(y + 0 ... 128) = {}; }}",
                                   formula))
        .instructions;
  };
  EXPECT_EQ(instructions("pow(x, 2.0f)"), instructions("x * x"));
  const ir::Function square = test::optimized("__global__ void k(float* y) { *y = pow(*y, 2.0f); }");
  EXPECT_TRUE(test::first_op(square, ir::OpKind::Elementwise).is(ir::Fn::Mul));
}

TEST(Costs, OrderedAtomicsGoInVectorsBehindOneFence) {
  const Counters counters = in_one_warp(R"(__global__ void k(float* y, half* x) {
    auto values = *(x + 0 ... 1024);
    *(x + 0 ... 1024) = 0;
    atomic_add(y + 0 ... 1024, (float[1024])values, "acq_rel");
  })");
  EXPECT_EQ(counters.fences, 1);
  EXPECT_LE(counters.global_requests, 3 * 1024 / 32 / 4);
  EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes);
}

TEST(Costs, TotalsOfHalvesAreAddedInPairs) {
  const Counters counters = test::simulate(R"(__global__ void k(half* y, half* x) {
    int r[64] = 0 ... 64;
    atomic_add(y + r, (half[64])(*(x + r[:, newaxis] * 64 + r))[:, +]);
  })",
                                           {}, 90, 1, {.num_warps = 4});
  EXPECT_EQ(counters.global_requests, 64 * 64 / 8 / 32 + 1);
}

TEST(Costs, AnElementThatNeighboursShareIsLoadedOnce) {
  const Counters counters = in_one_warp(R"(__global__ void k(half* y, half* scales) {
    int i[256] = 0 ... 256;
    *(y + i) *= *(scales + i / 8);
  })");
  EXPECT_EQ(counters.global_requests, 3);
}

TEST(Costs, ATransposedStoreOfALargeTileWritesWholeSectors) {
  for (const int blocks : {0, 4}) {
    const Counters counters = test::simulate(R"(__global__ void k(half* y, half* x) {
      int r[256] = 0 ... 256;
      *(y + r[:, newaxis] + r * 256) = *(x + r[:, newaxis] * 256 + r);
    })",
                                             {}, 90, 1, {.num_blocks = blocks});
    EXPECT_EQ(counters.global_sectors * 32, counters.global_bytes) << blocks;
  }
}

TEST(Costs, ATransposedTileOfBytesPassesThroughSharedMemoryInWords) {
  const Counters counters = test::simulate(R"(__global__ void k(char* y, char* x) {
    int r[128] = 0 ... 128;
    *(y + r[:, newaxis] + r * 128) = *(x + r[:, newaxis] * 128 + r);
  })",
                                           {}, 90, 1, {.num_warps = 8});
  EXPECT_LE(counters.shared_requests, 2 * 128 * 128 / (32 * 4));
  EXPECT_EQ(counters.bank_conflicts, 0);
}

TEST(Costs, ARunningSumAddsWhatCameBeforeOnceForAVector) {
  const auto instructions = [](const std::string& scan) {
    return in_one_warp("__global__ void k(float* y) { float x[128] = *(y + 0 ... 128); *(y + 0 ... 128) = " + scan +
                       "; }")
        .instructions;
  };
  // Each of five shuffles takes a test, a selection and two additions, whatever the length of the vector.
  EXPECT_LE(instructions("cumsum(x, 0)") - instructions("x"), 5 * 6 + 3 * 4);
}

TEST(Costs, TheSizeOfAHalfIsNotRoundedAgain) {
  const auto instructions = [](const std::string& value) {
    return in_one_warp("__global__ void k(float* y, half* x) { int i[32] = 0 ... 32; *(y + i) = " + value + "; }")
        .instructions;
  };
  EXPECT_EQ(instructions("abs(*(x + i))"), instructions("abs((float)*(x + i))"));
}

TEST(Costs, HalvesThatAreBuiltInAWordAreUsedInPairs) {
  const auto instructions = [](const std::string& value) {
    return in_one_warp(R"(__global__ void k(half* y, unsigned* x) {
      auto words = *(x + 0 ... 128);
      auto bits = (words & 0x000F000F | 0x64006400)[:, newaxis] >> (0 ... 2) * 16;
      *(y + 0 ... 256) = reshape()" +
                       value + ", 256); }")
        .instructions;
  };
  EXPECT_EQ(instructions("bitcast<half>((u16)bits) - (half)1032") - instructions("bitcast<half>((u16)bits)"), 4);
}

TEST(Costs, IndependentSumsShareTheirBarriers) {
  const auto barriers = [](const char* formula) {
    return test::simulate(fmt::format("__global__ void k(float* y) {{ float x[4096] = *(y + 0 ... 4096); "
                                      "*(y + 0 ... 4096) = x * ({}); }}",
                                      formula),
                          {}, 90, 1, {.num_warps = 4})
        .barriers;
  };
  EXPECT_EQ(barriers("x[+] + (x * x)[+]"), barriers("x[+]"));
  EXPECT_GT(barriers("(x * x[+])[+]"), barriers("x[+]"));
}

TEST(Costs, AVectorOfIndicesIsDividedOnce) {
  const Counters counters = in_one_warp(R"(__global__ void k(int* y, unsigned start) {
    unsigned i[1024] = start * 1024 + 0 ... 1024;
    *(y + 0 ... 1024) = i / 768;
  })");
  const Counters each = in_one_warp(R"(__global__ void k(int* y, unsigned start) {
    unsigned i[1024] = start * 1024 + 0 ... 1024;
    *(y + 0 ... 1024) = i / 767;
  })");
  EXPECT_GE(each.instructions - counters.instructions, 1024 / 32 * 3 / 4);
}

TEST(Costs, AReleaseWithNothingBeforeItTakesNoFence) {
  const auto fences = [](const char* before) {
    return in_one_warp(
               fmt::format(
                   R"(__global__ void k(float* y, float* x) {{ {} atomic_add(y + 0 ... 256, 1.f, "release"); }})",
                   before))
        .fences;
  };
  EXPECT_EQ(fences(""), 0);
  EXPECT_EQ(fences("*x = 1;"), 1);
}

TEST(Costs, ARowOfFewElementsForEachThreadTakesHalfTheWarps) {
  const auto threads = [](const char* formula) {
    const ir::Function function = test::optimized(fmt::format(
        "__global__ void k(float* y) {{ float x[1024] = *(y + 0 ... 1024); *(y + 0 ... 1024) = {}; }}", formula));
    Facts facts = test::facts_for(function, {});
    return cuda::compile(function, facts, {.num_warps = 8}, 90).kernel.threads;
  };
  EXPECT_EQ(threads("x - x[max]"), 128);
  EXPECT_EQ(threads("x * x"), 256);
}

TEST(Costs, AWarpAddsIntegersWithoutShuffles) {
  EXPECT_EQ(in_one_warp("__global__ void k(int* y) { *y = (*(y + 0 ... 128))[+]; }").shuffles, 0);
}

}  // namespace
}  // namespace tw
