// Loops that load, reduce and store one row after another.
#include <gmock/gmock.h>

#include "cuda/compile.hpp"
#include "helpers/devices.hpp"
#include "helpers/lowering.hpp"
#include "tilewright/tilewright.hpp"

namespace tw {
namespace {

std::string over_rows(const std::string& step) {
  return fmt::format(R"(__global__ void k(int* y, int* x, int* picks, int rows) {{
    auto i = 0 ... 1000;
    int carried = 0;
    for (int row = get_program_id(0); row < rows; row += get_num_programs(0)) {{ {} }}
  }})",
                     step);
}

struct Step {
  const char* code;
  int loads_fetched_ahead;
};

constexpr Step kSteps[] = {
    {"auto v = x[row * 1000 + i]; y[row * 1000 + i] = v - v[max];", 1},
    {"auto v = x[row * 1000 + i] * x[i]; y[row * 1000 + i] += cumsum(v);", 2},
    {"auto v = *?(i < row * 150)(x + row * 1000 + i); y[row * 1000] = v[+];", 1},
    {"y[row * 1000 + i] = x[row * 1000 + i];", 0},
    {"auto v = x[picks[row] * 1000 + i]; y[row * 1000 + i] = v - v[max];", 0},
    {"auto v = x[carried * 1000 + i]; carried = v[+] % 7; y[row * 1000 + i] = v;", 0},
};

TEST(RowLoops, FetchAheadWhatFollowsFromTheIteration) {
  for (const auto& [code, expected] : kSteps) {
    const ir::Function function = test::optimized(over_rows(code));
    Facts facts = test::facts_for(function, {});
    const auto is_ahead = [](const Remark& remark) { return remark.text.ends_with("an iteration ahead"); };
    EXPECT_EQ(std::ranges::count_if(cuda::compile(function, facts, {}, 90).remarks, is_ahead), expected) << code;
  }
}

class InRowLoops : public test::OnEachDevice {};
INSTANTIATE_TEST_SUITE_P(, InRowLoops, testing::Values("sim:sm_90", "cuda"), test::device_label);

TEST_P(InRowLoops, ResultsAreThoseOfTheInterpreter) {
  const auto outcome = [](Device on, const char* code) {
    std::vector<int> x(7000), y(7000, 3), picks = {6, 0, 2, 2, 5, 1, 4};
    for (int i = 0; i < count(x); ++i) x[i] = i * 7919 % 1013;
    test::run(on, over_rows(code), 2, {y, x, picks, 7});
    return y;
  };
  for (const Step& step : kSteps)
    EXPECT_EQ(outcome(device(), step.code), outcome(Device::named("interp"), step.code)) << step.code;
}

// That hint moves arithmetic down to its uses, which must not pass a change of what it reads.
TEST_P(InRowLoops, AskingForBlocksChangesNoResult) {
  const auto outcome = [&](const char* code, int min_blocks) {
    const Tensor x = Tensor::filled(device(), i32, {7000}, Distribution::uniform(0, 1000, 0));
    const Tensor y = Tensor::zeros(device(), i32, {7000}), picks = Tensor::zeros(device(), i32, {7});
    Module::parse(over_rows(code)).kernel({}, {.min_blocks = min_blocks}).launch(device(), 2, y, x, picks, 7);
    return y.to_vector<int>();
  };
  for (const Step& step : kSteps) EXPECT_EQ(outcome(step.code, 4), outcome(step.code, 0)) << step.code;
}

// `late` is uniform until `count` reaches it, and `mixed` varies along both axes only after two iterations.
TEST_P(InRowLoops, TilesThatStayUniformKeepTheirValues) {
  const Kernel kernel = Module::parse(R"(__global__ void k(int* y, int* x, int n) {
    auto row = (0 ... 5)[:, newaxis];
    auto at = row * 300 + 0 ... 300;
    int total[5, 300] = 0, count[5, 300] = 1, late[5, 300] = 2, across[5, 300] = 3, mixed[5, 300] = 4;
    for (int i = 0; i < n; ++i) {
      mixed += across * late;
      late = count;
      if (i != 1) count = select(row <= i, count + 2, count);
      across += 0 ... 300;
      total += *(x + at) / late + mixed % count;
    }
    *(y + at) = total + count * 1000 + late * 100000 + across;
  })")
                            .kernel({}, {.num_warps = 2});
  const auto outcome = [&](Device on, int n) {
    const Tensor y = Tensor::zeros(on, i32, {1500});
    kernel.launch(on, 1, y, Tensor::filled(on, i32, {1500}, Distribution::uniform(-1000, 1000, 0)), n);
    return y.to_vector<int>();
  };
  for (const int n : {0, 1, 6}) EXPECT_EQ(outcome(device(), n), outcome(Device::named("interp"), n)) << n;
}

}  // namespace
}  // namespace tw
