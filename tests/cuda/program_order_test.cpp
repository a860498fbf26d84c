// In whatever order persistent blocks take the programs, each runs once.
#include <gmock/gmock.h>

#include "cuda/schedule/schedule.hpp"
#include "helpers/devices.hpp"
#include "helpers/lowering.hpp"

namespace tw {
namespace {

using cuda::ProgramOrder;

constexpr const char* kCounting = R"(
__global__ void counting(float* __noalias totals, int* __noalias runs, half* a, half* b, int n) {
  int x = get_program_id(0), y = get_program_id(1), z = get_program_id(2);
  auto d = 0 ... 64;
  float sum[64, 64] = 0;
  if (x < n) {
    for (int step = 0; step < STEPS; ++step) {
      auto k = step * 64 + d;
      sum += *(a + k[:, newaxis] * 64 + d) @ *(b + k[:, newaxis] * 64 + d);
    }
  }
  int program = (z * get_num_programs(1) + y) * get_num_programs(0) + x;
  atomic_add(runs + program, 1);
  *(totals + program * 64 + d) = sum[:, +];
  ENDING;
})";

constexpr int kOneWarpgroup = 9;
constexpr int kTwoCrews = 11;

std::string source_with(std::string_view steps, std::string_view ending = "") {
  return fmt::format("#define STEPS ({})\n#define ENDING {}\n{}", steps, ending, kCounting);
}

ProgramOrder order_of(const std::string& source) {
  const ir::Function function = test::optimized(source);
  Facts facts = test::facts_for(function, {});
  const CodegenOptions options{.schedule = kOneWarpgroup};
  const cuda::Schedule schedule = cuda::make_schedule(function, facts, options, cuda::Target::of(90, options), 8);
  EXPECT_TRUE(schedule.has_producer());
  return schedule.order;
}

TEST(ProgramOrder, FollowsWhatTheLengthsDependOn) {
  EXPECT_EQ(order_of(source_with("n")), ProgramOrder::Plain);
  EXPECT_EQ(order_of(source_with("x + 1")), ProgramOrder::InBands);
  EXPECT_EQ(order_of(source_with("x + z")), ProgramOrder::InBands);
  EXPECT_EQ(order_of(source_with("y")), ProgramOrder::BackAndForth);
  EXPECT_EQ(order_of(source_with("x + y")), ProgramOrder::BackAndForth);
}

TEST(ProgramOrder, KeepsEarlierProgramsFirstWhereOneMayWait) {
  EXPECT_EQ(order_of(source_with("x + 1", "while (atomic_add(runs + max(program - 1, 0), 0) == 0) {}")),
            ProgramOrder::BackAndForth);
}

TEST(ProgramOrder, RunsEachProgramOnceInPipelines) {
  const std::string source = source_with("x % 3 == 1 ? 1 : 0");
  // One row, a band, a balanced width, a short last band, and three bands.
  const Grid grids[] = {{7}, {5, 3}, {2, 4, 3}, {3, 11, 3}, {3, 2, 33}, {1, 1, 2}};
  for (const std::string& name : test::present_devices()) {
    if (name != "sim:sm_90" && name != "cuda") continue;
    const Device device = Device::named(name);
    const Tensor ones = Tensor::filled(device, f16, {64, 64}, Distribution::uniform(1, 1));
    for (const auto& [schedule, multiprocessors] : {std::pair(kOneWarpgroup, 1), {kOneWarpgroup, 5}, {kTwoCrews, 3}}) {
      const Kernel kernel =
          Module::parse(source).kernel({}, {.max_multiprocessors = multiprocessors, .schedule = schedule});
      for (const Grid& grid : grids) {
        const std::int64_t programs = grid.x * grid.y * grid.z;
        const Tensor totals = Tensor::zeros(device, f32, {programs, 64});
        const Tensor runs = Tensor::zeros(device, i32, {programs});
        kernel.launch(device, grid, totals, runs, ones, ones, 100);
        EXPECT_THAT(runs.to_vector<std::int32_t>(), testing::Each(1)) << name << ", " << programs << " programs";
        const std::vector<float> found = totals.to_vector<float>();
        for (std::int64_t program = 0; program < programs; ++program)
          ASSERT_EQ(found[program * 64], program % grid.x % 3 == 1 ? 64 * 64 : 0) << name << ", program " << program;
      }
    }
  }
}

}  // namespace
}  // namespace tw
