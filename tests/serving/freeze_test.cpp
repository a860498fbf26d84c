#include <filesystem>
#include <numeric>
#include <set>
#include <thread>

#include "serving/fixture.hpp"

namespace tw {
namespace {

class Freeze : public Serving {
 protected:
  static int sum_of(const Tensor& tensor) {
    const std::vector<int> values = tensor.to_vector<int>();
    return std::accumulate(values.begin(), values.end(), 0);
  }

  static Tensor ones(const Dims& shape, DType dtype) {
    return Tensor::filled(device(), dtype, shape, Distribution::sequential(1, 0));
  }
};
INSTANTIATE_TEST_SUITE_P(, Freeze, testing::Values("cpu", "sim:sm_90", "cuda"), test::device_label);

TEST(WarmUp, TakesEachSmallSizeAndEachRemainderOfTheLargeOnes) {
  std::set<std::int64_t> sizes;
  warm_up(3, INT64_MAX, [&](std::int64_t size) { EXPECT_TRUE(sizes.insert(size).second); });
  EXPECT_EQ(*sizes.begin(), 3);
  EXPECT_EQ(*std::next(sizes.begin(), 4095), 4098);
  EXPECT_EQ(*std::prev(sizes.end(), 17), INT64_MAX - 16);
  EXPECT_LT(sizes.size(), 10000U);
  EXPECT_THAT(error_of([] { warm_up(5, 4, [](std::int64_t) {}); }), HasSubstr("from 5 to 4"));
}

TEST(WarmUp, OfSeveralRangesTakesEachPairOfRemaindersAndBothEnds) {
  std::set<std::pair<std::int64_t, std::int64_t>> remainders, pairs;
  warm_up({{1, 8192}, {1, 1 << 20}}, [&](std::span<const std::int64_t> sizes) {
    pairs.emplace(sizes[0], sizes[1]);
    if (sizes[0] > 4096 && sizes[1] > 4096) remainders.emplace(sizes[0] % 16, sizes[1] % 16);
  });
  EXPECT_EQ(remainders.size(), 256U);
  EXPECT_TRUE(pairs.contains({1, 1}) && pairs.contains({8192, 1}) && pairs.contains({8192, 1 << 20}));
  EXPECT_THAT(error_of([] {
                warm_up(std::vector<SizeRange>(8, {1, 100}), [](auto) {});
              }),
              HasSubstr("fewer at a time"));
}

TEST(WarmUp, RunsCompilersSideBySide) {
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "there is one core";
  const test::Sandbox sandbox;
  // Each compile of a kernel waits until two have begun.
  write_file(sandbox.folder / "cc", R"(#!/bin/sh
case "$*" in *-shared*)
  touch "$0.$$"
  for try in $(seq 300); do [ $(ls "$0".* | wc -l) -ge 2 ] && exec cc "$@"; sleep 0.1; done
  exit 1
esac
exec cc "$@")");
  std::filesystem::permissions(sandbox.folder / "cc", std::filesystem::perms::owner_all);
  const test::ScopedVariable compiler("TILEWRIGHT_CC", sandbox.folder / "cc");
  int x = 0;
  warm_up(1, 2, [&](std::int64_t amount) { increment_by(amount).launch(Device::cpu(), 1, &x, 1, 1); });
  EXPECT_EQ(sandbox.compiles(), 2);
}

TEST_P(Freeze, AWarmUpCompilesARangeAndRunsNothing) {
  const Tensor x = zeros({3000});
  warm_up(0, 3000, [&](std::int64_t n) { increment_by(1).launch(device(), cdiv(n, 1024), x, 1, n); });
  EXPECT_EQ(sum_of(x), 0);
  EXPECT_GT(sandbox_.compiles(), 0);
  for (int amount = 2; amount < 40; ++amount) increment_by(amount);

  const std::int64_t compiles = compile_count();
  for (const int n : {1, 2, 24, 781, 2048}) increment_by(1).launch(device(), cdiv(n, 1024), x, 1, n);
  EXPECT_EQ(sum_of(x), 1 + 2 + 24 + 781 + 2048);
  EXPECT_EQ(compile_count(), compiles);
}

TEST_P(Freeze, AWarmUpSetsOnlyTheTensorsThatItMakes) {
  const Tensor kept = ones({4, 4}, i32);
  std::vector<Tensor> made;
  warm_up([&] {
    fill(device(), kept, Distribution::sequential(9, 0));
    map(device(), kept, "x + 1", {{"x", ones({4, 4}, i32)}});
    copy(device(), kept, zeros({4, 4}));
    made = {ones({4, 4}, i32), Tensor::filled(device(), i32, {4, 4}, Distribution::identity()),
            map(device(), "x + 1", {{"x", kept}}), Tensor::like(kept), reduce(device(), Reduction::Sum, kept)};
    copy(device(), made[3], kept);
    map(device(), made[0], "x + 1", {{"x", made[0]}});
  });
  warm_up([&] { fill(device(), made[1], Distribution::sequential(9, 0)); });
  std::vector<double> sums;
  for (const Tensor& tensor : made) {
    const std::vector<double> values = tensor.to_vector<double>();
    sums.push_back(std::accumulate(values.begin(), values.end(), 0.0));
  }
  EXPECT_THAT(sums, testing::ElementsAre(16, 4, 32, 16, 0));
  EXPECT_EQ(sum_of(kept), 16);
}

TEST_P(Freeze, AWarmUpThatThrowsHasEnded) {
  EXPECT_THROW(warm_up([] { throw std::range_error("no"); }), std::range_error);
  const Tensor x = zeros({16});
  increment_by(1).launch(device(), 1, x, 1, 16);
  EXPECT_EQ(sum_of(x), 16);
}

TEST_P(Freeze, AMissRunsAMoreGeneralVariantUntilTheThaw) {
  const Tensor x = zeros({64});
  const Kernel kernel = increment_by(1);
  kernel.precompile(device());
  freeze();
  kernel.launch(device(), 1, x, 1, 64);
  kernel.launch(device(), 1, Arg(x, 1), 2, 7);
  EXPECT_EQ(sum_of(x), 71);
  EXPECT_EQ(sandbox_.compiles(), 1);
  thaw();
  kernel.launch(device(), 1, x, 1, 64);
  EXPECT_EQ(sandbox_.compiles(), 2);
}

TEST_P(Freeze, AGridThatOverflowsAFlatIndexTakesAVariantOfItsOwn) {
  const Kernel kernel = Module::parse(R"(__global__ void wrap(int* y) {
    if (get_program_id(0) == get_num_programs(0) - 1) y[0 ... 4] = (get_program_id(0) * 32768 + 0 ... 4) % 7;
  })")
                            .kernel({}, {.num_warps = 1});
  const Tensor y = zeros({4});
  constexpr int kLongest = 65536;
  kernel.launch(device(), 2, y);
  EXPECT_THAT(y.to_vector<int>(), testing::ElementsAre(1, 2, 3, 4));
  freeze();
  EXPECT_THAT(error_of([&] { kernel.launch(device(), kLongest + 1, y); }),
              HasSubstr("a grid with no side above 65536"));
  thaw();
  kernel.launch(device(), kLongest + 1, y);
  EXPECT_THAT(y.to_vector<int>(), testing::ElementsAre(-2, -1, 0, -6));
}

TEST_P(Freeze, AMissThatNothingServesNamesItsArgument) {
  const Tensor x = zeros({64});
  const Kernel kernel = increment_by(1);
  kernel.launch(device(), 1, x, 1, 32);
  freeze();
  EXPECT_EQ(error_of([&] { kernel.launch(device(), 1, x, 2, 32); }),
            "argument 'step' of increment: compiling is frozen, and the closest variant needs it to be 1");
  EXPECT_THAT(error_of([&] {
                kernel.with_constants({{"AMOUNT", 5}}).launch(device(), 1, x, 1, 32);
              }),
              HasSubstr("increment was not prepared for " + device().name() +
                        ": unlike in the closest prepared call, 'AMOUNT' is 5"));
  kernel.launch(device(), 1, x, 1, 32);
  EXPECT_EQ(sum_of(x), 64);
  EXPECT_EQ(sandbox_.compiles(), 1);
}

TEST_P(Freeze, NothingIsTunedAndAPreparedConfigurationRuns) {
  const Kernel kernel = Module::parse(kIncrement).kernel({}, {.configs = {{{{"AMOUNT", 1}}}, {{{"AMOUNT", 2}}}}});
  const Tensor x = zeros({16});
  const Call call = kernel.bind({{"x", x}, {"step", 1}, {"n", 16}});
  Call(call).pin(1).prepare(device());
  freeze();
  call.launch(device(), Grid(1));
  EXPECT_EQ(sum_of(x), 32);
  EXPECT_EQ(sandbox_.compiles(), 1);
}

TEST_P(Freeze, AnotherConfigurationStandsInOnlyWhereTheChosenOneHasNoVariant) {
  const Kernel kernel = Module::parse(kIncrement)
                            .kernel({}, {.configs = {{{{"AMOUNT", 1}}}, {{{"AMOUNT", 100}}}},
                                         .tuning = {.key = std::vector<std::string>()}});
  const Tensor x = zeros({64});
  warm_up([&] { kernel.launch(device(), 1, x, 1, 16); });
  increment_by(100).precompile(device());
  freeze();
  kernel.launch(device(), 1, x, 1, 16);
  kernel.launch(device(), 1, x, -1, 1);
  kernel.launch(device(), 1, x, 1, 16);
  EXPECT_EQ(sum_of(x), 132);
}

TEST_P(Freeze, AMapServesAnyLayoutOfTheRankThatWasWarmedUp) {
  const Tensor x = ones({8, 64}, i32);
  const Tensor y = zeros({8, 64});
  warm_up([&] { map(device(), y, "x * 41 + k", {{"x", x}, {"k", 0}}); });
  const std::int64_t compiles = compile_count();
  freeze();
  map(device(), y, "x * 41 + k", {{"x", x}, {"k", 1}});
  EXPECT_THAT(y.to_vector<int>(), Each(42));
  map(device(), y, "x * 41 + k", {{"x", TensorView(device(), x.data(), i32, {8, 64}, {1, 8})}, {"k", 2}});
  EXPECT_THAT(y.to_vector<int>(), Each(43));
  EXPECT_EQ(compile_count(), compiles);
  EXPECT_THAT(error_of([&] {
                map(device(), y, "x * 41 + k", {{"x", zeros({64}, i8)}, {"k", 1}});
              }),
              AllOf(HasSubstr("map was not prepared"), HasSubstr("'x' is i8 [64], not i32 [8, 64]")));
}

TEST_P(Freeze, AReductionServesAnySizeAndLayoutOfTheAxesThatWereWarmedUp) {
  const Tensor x = ones({3, 200000}, i32);
  const auto totals = [&](const Dims& shape, const Dims& strides, std::int64_t axis) {
    const TensorView view(device(), x.data(), i32, shape, strides);
    return reduce(device(), Reduction::Sum, {"x * 43", {{"x", view}}}, {.axes = {axis}});
  };
  warm_up([&] { totals({8, 64}, {64, 1}, 1); });
  const std::int64_t compiles = compile_count();
  freeze();
  EXPECT_THAT(totals({3, 200000}, {200000, 1}, 1).to_vector<std::int64_t>(), Each(43 * 200000));
  EXPECT_THAT(totals({77, 500}, {1001, 2}, 0).to_vector<std::int64_t>(), Each(43 * 77));
  EXPECT_THAT(totals({1, 1}, {1, 1}, 0).to_vector<std::int64_t>(), Each(43));
  EXPECT_EQ(compile_count(), compiles);
  EXPECT_THAT(error_of([&] {
                totals({4, 5, 6}, {100, 1, 10}, 1);
              }),
              AllOf(HasSubstr("reduce was not prepared"), HasSubstr("'x' is i32 [4, 5, 6]")));
}

TEST_P(Freeze, AGemmTakesThePreparedTileWhereThePlannerWantsAnother) {
  const Tensor a = ones({48, 64}, f16);
  const Tensor b = ones({64, 64}, f16);
  const Tensor d = zeros({48, 64}, f32);
  GemmOptions options{.epilogue = "acc + 41", .split_k = 1};
  const GemmPlan plan(device(), d, a, b, options);
  const std::vector<GemmConfig> candidates = plan.candidates();
  std::optional<GemmConfig> other;
  for (const GemmConfig& config : candidates) {
    if (!other && config.tile != plan.config().tile) other = config;
  }
  ASSERT_TRUE(other);
  options.config = other;
  warm_up([&] { gemm(device(), d, a, b, options); });
  options.config.reset();
  freeze();
  gemm(device(), d, a, b, options);
  EXPECT_THAT(d.to_vector<float>(), Each(105));
  options.epilogue = "acc + 42";
  EXPECT_THAT(error_of([&] { gemm(device(), d, a, b, options); }), HasSubstr("was not prepared"));
}

TEST_P(Freeze, AGemmIsWarmedUpForARangeOfRows) {
  const Tensor a = ones({40, 32}, f16);
  const Tensor b = ones({32, 32}, f16);
  const Tensor d = zeros({40, 32}, f32);
  const auto multiply = [&](std::int64_t rows) {
    gemm(device(), {device(), d.data(), f32, {rows, 32}}, {device(), a.data(), f16, {rows, 32}}, b);
  };
  warm_up(33, 40, multiply);
  const std::int64_t compiles = compile_count();
  for (const int rows : {33, 36, 40}) multiply(rows);
  EXPECT_THAT(d.to_vector<float>(), Each(32));
  EXPECT_EQ(compile_count(), compiles);
}

}  // namespace
}  // namespace tw
