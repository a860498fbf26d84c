#include <gmock/gmock.h>

#include <set>

#include "gemm/matrices.hpp"
#include "helpers/errors.hpp"
#include "tilewright/plan.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

class GemmPlans : public OnEachDevice {
 protected:
  static Tensor normal(DType type, const Dims& shape, std::uint64_t seed) {
    return Tensor::filled(device(), type, shape, Distribution::gaussian(0, 1), seed);
  }
  static bool is_real_gpu() { return device().kind() == Device::Kind::Cuda; }
};
TW_ON_EACH_DEVICE(GemmPlans);

TensorView first_rows(const TensorView& matrix, std::int64_t rows) {
  return {matrix.device(), matrix.data(), matrix.dtype(), {rows, matrix.shape()[1]}, matrix.strides()};
}

TEST_P(GemmPlans, AFewRowsMeetLongColumns) {
  for (const DType type : {f32, bf16, u8}) {
    const Data a(device(), type, {3, 2100}), b(device(), type, {2100, 37}, {.by_columns = true, .offset = 1});
    Data d(device(), type == u8 ? i32 : f32, {3, 37});
    gemm(device(), d, a, b);
    expect_product(d, a, b);
  }
}

TEST(GemmPlansOnCpu, EveryCandidateForFewRowsCanBeAskedFor) {
  const Device cpu = Device::cpu();
  for (const DType type : {bf16, i8}) {
    const Data a(cpu, type, {1, 4500}), b(cpu, type, {4500, 70}, {.by_columns = true});
    Data d(cpu, type == i8 ? i32 : f32, {1, 70});
    const GemmPlan plan(cpu, d, a, b);
    EXPECT_EQ(plan.config().tile.m, 1);
    plan.launch(cpu);
    expect_product(d, a, b);
    for (const GemmConfig& config : plan.candidates())
      EXPECT_EQ(GemmPlan(cpu, d, a, b, {.config = config}).config().tile, config.tile);
  }
}

TEST_P(GemmPlans, SplitsOnlyTheLastWave) {
  const std::int64_t m = 64 * (device().multiprocessors() + 1) - 3;
  const Data a(device(), bf16, {m, 200}), b(device(), bf16, {200, 56}, {.by_columns = true});
  Data d(device(), f32, {m, 56});
  const GemmPlan plan(device(), d, a, b, {.config = GemmConfig{{64, 64, 64}, 3, SplitKMode::Parallel, true}});
  EXPECT_EQ(plan.config().to_string(), "64x64x64, last wave split 2 parallel");
  EXPECT_LE(plan.workspace_bytes(), 2 * 64 * 64 * sizeof(float));
  plan.launch(device());
  expect_product(d, a, b);
}

TEST_P(GemmPlans, RunsAgainInTheCallersWorkspaceAndOnOtherMatrices) {
  const Data a(device(), f16, {20, 300}), b(device(), f16, {300, 24}), other_a(device(), f16, {20, 300}, {.offset = 8});
  Data d(device(), f32, {20, 24}), other_d(device(), f32, {20, 24}, {.offset = 4});
  const GemmPlan plan(device(), d, a, b, {.beta = 1, .c = d, .split_k = 3, .split_k_mode = SplitKMode::Serial});
  const Tensor room =
      Tensor::filled(device(), u8, {static_cast<std::int64_t>(plan.workspace_bytes())}, Distribution::uniform(1, 9));
  const Workspace workspace{room.data(), plan.workspace_bytes()};
  EXPECT_THAT(error_of([&] {
                plan.launch(device(), {workspace.data, workspace.bytes - 1});
              }),
              HasSubstr("'workspace'"));
  plan.launch(device(), workspace);
  plan.launch(device(), workspace);
  expect_result(d, [&](const Index& at) { return 2.0 * product_at(a, b, at) + d.at(at); });
  plan.launch(device(), other_d, other_a, b, workspace);
  expect_result(other_d, [&](const Index& at) { return product_at(other_a, b, at) + other_d.at(at); });
  EXPECT_THAT(error_of([&] { plan.launch(device(), d, first_rows(a, 3), b); }),
              HasSubstr("'a' has the shape [3, 300]"));
}

TEST_P(GemmPlans, ASplitGivesTheSameBitsEveryTime) {
  const Tensor a = normal(f16, {30, is_real_gpu() ? 20000 : 700}, 1), b = normal(f16, {a.shape()[1], 24}, 2);
  for (const SplitKMode mode : {SplitKMode::Parallel, SplitKMode::Serial}) {
    std::set<std::vector<float>> results;
    for (int run = 0; run < (is_real_gpu() ? 20 : 2); ++run) {
      const Tensor d = Tensor::empty(device(), f32, {30, 24});
      gemm(device(), d, a, b, {.split_k = 64, .split_k_mode = mode});
      results.insert(d.to_vector<float>());
    }
    EXPECT_EQ(results.size(), 1U);
  }
}

TEST_P(GemmPlans, ARowsBitsCanBeIndependentOfM) {
  const std::int64_t m = is_real_gpu() ? 3000 : 130, n = is_real_gpu() ? 2048 : 72, k = is_real_gpu() ? 4096 : 272;
  for (const DType type : is_real_gpu() ? std::vector{bf16, e4m3, f32} : std::vector{bf16}) {
    const Tensor a = normal(type, {m, k}, 1), b = normal(type, {k, n}, 2), d = Tensor::empty(device(), f32, {m, n});
    std::set<std::vector<float>> first_row;
    for (const std::int64_t rows : {std::int64_t{1}, std::int64_t{40}, m / 10, m}) {
      gemm(device(), first_rows(d, rows), first_rows(a, rows), b, {.row_invariant = true});
      first_row.insert(first_rows(d, 1).to_vector<float>());
    }
    EXPECT_EQ(first_row.size(), 1U) << name_of(type);
  }
}

TEST_P(GemmPlans, ASweepOfMMeetsTwoDozenKernelsAtMost) {
  const auto matrix = [&](std::uintptr_t place, std::int64_t rows, std::int64_t columns) {
    return TensorView(device(), reinterpret_cast<void*>(place << 40), bf16, {rows, columns});
  };
  for (const auto& [n, k] : {std::pair{4096, 4096}, {768, 3072}, {4097, 4099}}) {
    std::set<std::string> kernels;
    for (std::int64_t m = 1; m <= 4096; m += 1 + m / 32) {
      GemmConfig config = GemmPlan(device(), matrix(1, m, n), matrix(2, m, k), matrix(3, k, n)).config();
      if (config.split_k > 1) kernels.insert("finish");
      if (config.repacks_a) kernels.insert("repack a");
      if (config.repacks_b) kernels.insert("repack b");
      // On a GPU one kernel serves with and without a split.
      config.split_k = device().compute_capability() > 0 ? 1 : std::min(config.split_k, 2);
      kernels.insert(config.to_string());
    }
    EXPECT_LE(kernels.size(), 24U) << n << " x " << k;
  }
}

TEST_P(GemmPlans, PreparesEverySmallerM) {
  const Data a(device(), f16, {20, 600}), b(device(), f16, {600, 24});
  Data d(device(), f32, {20, 24});
  const std::size_t most = GemmPlan(device(), d, a, b, {.split_k = 2}).prepare_fewer_rows();
  d.expect_uploaded();
  for (std::int64_t rows = 1; rows <= 20; ++rows) {
    EXPECT_GE(most, GemmPlan(device(), first_rows(d, rows), first_rows(a, rows), b, {.split_k = 2}).workspace_bytes());
  }
}

TEST_P(GemmPlans, TuningLeavesCAsItWas) {
  const Data a(device(), f32, {12, 40}), b(device(), f32, {40, 24});
  Data d(device(), f32, {12, 24});
  const GemmOptions options{.beta = 1, .c = d, .tune = true};
  const GemmPlan plan(device(), d, a, b, options);
  EXPECT_THAT(plan.candidates(), testing::Contains(plan.config()));
  gemm(device(), d, a, b, options);
  expect_result(d, [&](const Index& at) { return product_at(a, b, at) + d.at(at); });
}

TEST(GemmGraph, ReplaysRepackingAndASplit) {
  TW_SKIP_IF(why_absent("cuda"));
  const Stream stream = Stream::create(Device::cuda());
  const Data a(stream.device(), bf16, {70, 4099}), b(stream.device(), bf16, {4099, 301});
  Data d(stream.device(), f32, {70, 301});
  const GemmPlan plan(stream, d, a, b, {.beta = 1, .c = d, .split_k = 4, .split_k_mode = SplitKMode::Serial});
  const Graph graph(stream, [&] {
    plan.launch(stream);
    plan.launch(stream);
  });
  graph.launch(stream);
  graph.launch(stream);
  expect_result(d, [&](const Index& at) { return 4.0 * product_at(a, b, at) + d.at(at); });
}

// Each product may start before the one whose result it reads has ended.
TEST(GemmGraph, AChainOfProductsKeepsItsOrder) {
  TW_SKIP_IF(why_absent("cuda"));
  const Stream stream = Stream::create(Device::cuda());
  const Tensor one = Tensor::filled(stream, f16, {1024, 1024}, Distribution::identity());
  const std::array values = {Tensor::zeros(stream, f16, {2048, 1024}), Tensor::zeros(stream, f16, {2048, 1024})};
  const auto chain = [&] {
    for (int i = 0; i < 200; ++i) gemm(stream, values[1 - i % 2], values[i % 2], one, {.epilogue = "acc + 1"});
  };
  chain();
  Graph(stream, chain).launch(stream);
  stream.synchronize();
  EXPECT_THAT(values[0].to_vector<double>(), testing::Each(400));
}

}  // namespace
}  // namespace tw::test
