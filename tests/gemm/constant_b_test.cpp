// Products that fetch B while the kernel before them ends.
#include <gmock/gmock.h>

#include <deque>

#include "gemm/published.hpp"
#include "passes/pipeline.hpp"
#include "runtime/plans/operator.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

constexpr Placement kByColumns{.by_columns = true};
constexpr std::int64_t kN = 144, kK = 512;

struct Case {
  std::string name;
  TensorView d;
  std::function<void(bool constant_b)> run;
  int early_loads;  ///< On Hopper.
};

/// `owners` gets the memory of their tensors.
std::vector<Case> cases_on(Device device, std::deque<Data>& owners) {
  const auto matrix = [&](DType type, const Index& shape, const Placement& placement = {}) {
    return owners.emplace_back(device, type, shape, placement).view();
  };
  std::vector<Case> cases;
  const auto add = [&](const char* name, int early_loads, const TensorView& d, DType type, const auto& b,
                       const GemmOptions& options) {
    const auto run = [=, a = matrix(type, {d.shape()[0], kK})](bool constant_b) {
      GemmOptions given = options;
      given.constant_b = constant_b;
      gemm(device, d, a, b, given);
    };
    cases.push_back({name, d, run, early_loads});
  };
  const TensorView d = matrix(f32, {2, kN}), half = matrix(f32, {2, kN / 2}),
                   dense = matrix(bf16, {kK, kN}, kByColumns);
  const PackedWeights packed = PublishedWeights(device, {WeightFormat::Q4_0, kK, kN}).packed();
  add("dense", 1, d, bf16, dense, {.split_k = 2});
  add("transposed", 1, matrix(f32, {2, kN}, kByColumns), bf16, dense, {});
  add("gated", 2, half, bf16, dense, {.gated = true});
  add("packed", 2, d, bf16, packed, {});
  add("packed and gated", 4, half, bf16, packed, {.gated = true});
  add("scales and zeros", 3, d, f16, matrix(i8, {kK, kN}, kByColumns),
      {.b_scale = matrix(f16, {kK / 128, kN}), .b_zero = matrix(i8, {kK / 128, kN})});
  add("blocks of fp8", 2, d, e4m3, matrix(e4m3, {kK, kN}, kByColumns),
      {.a_scale = matrix(f32, {2, kK / 128}), .b_scale = matrix(f32, {kK / 128, 2}), .scale_block = 128});
  add("repacked", 0, d, bf16, dense, {.config = GemmConfig{.tile = {16, 64, 128}, .repacks_b = true}});
  return cases;
}

TEST(GemmConstantB, PrefetchesBAndItsScalesOnlyWhenAsked) {
  const Device hopper = Device::named("sim:sm_90");
  const auto early_loads = [&](const Case& one, bool constant_b) {
    int found = 0;
    for (const runtime::Step& step : runtime::record_operator(hopper, [&] { one.run(constant_b); }).steps) {
      if (!step.program || step.program->options().constant_tensors.empty()) continue;
      const std::string schedule =
          runtime::generate(passes::optimize(passes::finish(step.program->lowered())), step.knowledge,
                            step.program->options(), {Device::Kind::Cuda, 90}, true)
              .schedule;
      for (std::size_t at = schedule.find("warm."); at < schedule.find("// role"); at = schedule.find("warm.", at + 1))
        ++found;
    }
    return found;
  };
  std::deque<Data> owners;
  for (const Case& one : cases_on(hopper, owners)) {
    EXPECT_EQ(early_loads(one, true), one.early_loads) << one.name;
    EXPECT_EQ(early_loads(one, false), 0) << one.name;
  }
}

class GemmConstantBOn : public OnEachDevice {};
INSTANTIATE_TEST_SUITE_P(, GemmConstantBOn, testing::Values("sim:sm_90", "cuda"), device_label);

TEST_P(GemmConstantBOn, ChangesNoBit) {
  std::deque<Data> owners;
  for (const Case& one : cases_on(device(), owners)) {
    const auto result = [&](bool constant_b) {
      fill(device(), one.d, Distribution::sequential(-1, 0));
      one.run(constant_b);
      const Tensor dense = Tensor::empty(device(), f32, one.d.shape());
      copy(device(), dense, one.d);
      return dense.to_vector<float>();
    };
    EXPECT_EQ(result(true), result(false)) << one.name;
  }
}

// Each product must wait for its row, and for the total that a second kernel finishes.
TEST_P(GemmConstantBOn, AChainKeepsItsOrder) {
  const bool is_gpu = device().kind() == Device::Kind::Cuda;
  const int rounds = is_gpu ? 200 : 1;
  const std::int64_t side = is_gpu ? 2048 : 256;
  const Stream stream = Stream::create(device());
  const Tensor one = Tensor::filled(stream, f16, {side, side}, Distribution::identity());
  const Tensor room = Tensor::empty(stream, u8, {8 << 20});
  const Workspace workspace{room.data(), 8 << 20};
  for (const std::int64_t rows : {1, 8}) {
    const Tensor even = Tensor::zeros(stream, f16, {rows, side}), odd = Tensor::zeros(stream, f16, even.shape());
    const Tensor top = Tensor::zeros(stream, f32, {rows, 1});
    stream.synchronize();
    Graph(stream, [&] {
      for (int round = 0; round < rounds; ++round) {
        gemm(stream, odd, even, one.transpose(),
             {.epilogue = "acc + 1",
              .outputs = {{"acc + 2", top, Reduction::Max}},
              .workspace = workspace,
              .constant_b = true});
        gemm(stream, even, odd, one.transpose(),
             {.epilogue = "(acc + 1 + top) / 2", .inputs = {{"top", top}}, .workspace = workspace, .constant_b = true});
      }
    }).launch(stream);
    stream.synchronize();
    EXPECT_THAT(even.to_vector<double>(), testing::Each(2 * rounds)) << rows;
  }
}

}  // namespace
}  // namespace tw::test
