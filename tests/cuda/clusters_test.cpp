// Programs whose tiles are spread over the blocks of a cluster.
#include <gmock/gmock.h>

#include "cuda/compile.hpp"
#include "helpers/devices.hpp"
#include "helpers/lowering.hpp"

namespace tw {
namespace {

using testing::HasSubstr;

cuda::Compiled compiled(const std::string& source, const CodegenOptions& options = {}, int arch = 90) {
  const ir::Function function = test::optimized(source);
  Facts facts = test::facts_for(function, {});
  return cuda::compile(function, facts, options, arch);
}

std::string centering(int size) {
  return fmt::format("__global__ void k(int* y, int* x) {{ auto i = 0 ... {}; y[i] = x[i] - x[i][max]; }}", size);
}

TEST(Clusters, OnlyTilesTooLargeForABlockTakeOne) {
  EXPECT_EQ(compiled(centering(16384)).plan.blocks, 1);
  EXPECT_EQ(compiled(centering(50257)).plan.blocks, 4);
  EXPECT_EQ(compiled(centering(131072)).plan.threads, 256);
  EXPECT_EQ(compiled(centering(32768), {.num_warps = 32}).plan.blocks, 1);
  EXPECT_EQ(compiled(centering(32768), {.num_blocks = 1}).plan.blocks, 1);
  EXPECT_EQ(compiled(centering(32768), {}, 80).plan.blocks, 1);
}

TEST(Clusters, WhatCannotCrossBlocksRunsInOneAndSaysSo) {
  const cuda::Compiled result =
      compiled("__global__ void k(int* x) { auto i = 0 ... 32768; x[i] = gather(x[i], i / 3); }");
  EXPECT_EQ(result.plan.blocks, 1);
  EXPECT_THAT(result.remarks.back().text, HasSubstr("not spread over a cluster"));
}

TEST(Clusters, ATallGridIsLaunchedInSlicesOfWholeClusters) {
  const LaunchPlan plan{.blocks = 8};
  EXPECT_EQ(plan.block_grid({3, 9000, 1}, 1, 0).value().blocks[1], 8191 * 8);
  EXPECT_EQ(plan.block_grid({3, 9000, 1}, 1, 1).value().params.first_y, 8191);
  EXPECT_FALSE(plan.block_grid({3, 9000, 1}, 1, 2));
}

class InClusters : public test::OnEachDevice {
 protected:
  /// Over a 2 x 3 grid, in which each program has 4096 elements of `x`, and against the interpreter.
  static void check(const std::string& body) {
    const std::string source =
        "__global__ void k(long* all, int* counter, int n) { long* x = all + (get_program_id(0) + 2 * "
        "get_program_id(1)) * 4096; auto i = 0 ... 4000;" +
        body + "}";
    const auto outcome = [&](Device on, int blocks) {
      std::vector<std::int64_t> x(std::size_t{6} * 4096);
      for (int i = 0; i < count(x); ++i) x[i] = i * 7919 % 1013;
      std::vector<int> counter(1);
      test::run(on, source, {2, 3}, {x, counter, 5}, {.num_warps = 2, .num_blocks = blocks});
      x.push_back(counter[0]);
      return x;
    };
    const std::vector<std::int64_t> expected = outcome(Device::named("interp"), 1);
    for (const int blocks : {2, 8}) {
      EXPECT_EQ(compiled(source, {.num_warps = 2, .num_blocks = blocks}).plan.blocks, blocks);
      EXPECT_EQ(outcome(device(), blocks), expected) << blocks << " blocks";
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, InClusters, testing::Values("sim:sm_90", "cuda"), test::device_label);

TEST_P(InClusters, ReductionsRepeatInALoop) {
  check("auto v = x[i]; for (int k = 0; k < n; ++k) v = (v * 3 + v[+]) % 1001; x[i] = v;");
}

TEST_P(InClusters, NarrowAndPairedReductions) {
  check("auto v = x[i]; x[i] = v + ((char)v)[min] + argmax(v) + (v > 1011)[max];");
}

TEST_P(InClusters, ScansCarryFromBlockToBlock) { check("x[0 ... 1000] = cumsum(x[0 ... 1000]);"); }

TEST_P(InClusters, ScalarEffectsHappenOnceAndAllBlocksSeeTheirResults) {
  check("atomic_add(counter, 1); long old = atomic_add(x + 4095, 10); x[4094] += 1; x[i] += old;");
}

TEST_P(InClusters, AccessesKeepTheirOrderAcrossBlocks) { check("x[3999 - i] = x[i]; x[i + 1] = x[i] * 2;"); }

TEST_P(InClusters, AStoreThatComesBackOverwritesItsEarlierRuns) {
  for (const char* offset : {"k * 700", "3000 - k * 700", "k * 799", "k % 2 * 1600 + k", "0", "k * 800"}) {
    SCOPED_TRACE(offset);
    check(fmt::format("auto j = 0 ... 800; for (int k = 0; k < n; ++k) x[{} + j] = j + 1000 * k;", offset));
    check(fmt::format("auto j = 0 ... 1024; for (int k = 0; k < n; ++k) *?(j < 800)(x + {} + 799 - j) = k;", offset));
  }
}

}  // namespace
}  // namespace tw
