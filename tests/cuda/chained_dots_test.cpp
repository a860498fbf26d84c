// Loops in which one dot feeds another: how they are overlapped, and that they still give the interpreter's result.
#include <gmock/gmock.h>

#include <regex>

#include "cuda/compile.hpp"
#include "cuda/thread/printer.hpp"
#include "helpers/devices.hpp"
#include "helpers/lowering.hpp"

namespace tw {
namespace {

using testing::HasSubstr;

// Small whole numbers keep every step exact.
constexpr const char* kChain = R"(
__global__ void chain(float* out, half* x, half* y, half* z, int M, int N, int shift) {
  auto m = (get_program_id(0) * TM + 0 ... TM)[:, newaxis];
  auto d = 0 ... 64;
  half left[TM, 64] = LEFT(*?(m < M)(x + m * 64 + d));
  float sum[TM, 64] = 0;
  float top[TM] = 0;
  for (int first = 0; first < (N * get_program_id(0) + 2) / 3; first += 64) {
    auto n = first + 0 ... 64;
    half middle[64, 64] = *?(n[:, newaxis] < N)(y + n[:, newaxis] * 64 + d);
    half right[64, 64] = *?(n[:, newaxis] < N)(z + n[:, newaxis] * 64 + d);
    float score[TM, 64] = left @ ^middle;
    score = MASKED;
    auto flip = select(score[:, max] > top, -1.f, 1.f)[:, newaxis];
    top = fmax(top, score[:, max]);
    STEP;
  }
  *?(m < M)(out + m * 64 + d) = sum + top[:, newaxis];
})";

struct Chain {
  const char* name;
  int dots_in_code;  ///< Twice those of the source where the last is deferred.
  const char* remark;
  const char* masked = "select(n <= m + shift, score, -3.f)";
  const char* step = "sum = sum * flip + (half)score @ right";
  const char* left = "tile";
  int rows = 128;
  int stages = 0;
  int renewed_words = 0;
};

const Chain kChains[] = {
    {"plain", 4, "a comes from a ring of stages; b comes from a ring of stages; runs beside other work"},
    {"mask_of_both_sides", 4, "mask: skipped", "select(n < N && !(n > m + shift || n < m - 200), score, 1.f)"},
    {"mask_of_what_goes", 4, "mask: skipped", "select(n >= N, 5.f, score)"},
    {"mask_that_wraps", 4, "mask: skipped", "select(n + shift * 50000000 + 147483500 > 0, score, 1.f)"},
    {"mask_in_a_branch", 4, "a is computed in registers", "score; if (first & 64) score = select(n < m, score, 1.f)"},
    {"inline_ptx", 4, "a is computed in registers", R"(inline_ptx<float>("abs.f32 $0, $1;", "=f,f", 1, score))"},
    {.name = "scaled_left", .dots_in_code = 4, .remark = "a goes through shared memory", .left = "tile * (half)2"},
    {.name = "one_warpgroup", .dots_in_code = 2, .remark = "4 warps that fetch for themselves", .rows = 64},
    {.name = "one_stage_is_only_a_hint", .dots_in_code = 4, .remark = "load: 8 stages", .stages = 1},
    {.name = "one_stream", .dots_in_code = 2, .remark = "runs beside", .step = "sum += (half)score @ middle"},
    {.name = "sum_is_read",
     .dots_in_code = 2,
     .remark = "runs beside",
     .step = "top = fmax(top, sum[:, min]); sum += (half)score @ right"},
    {.name = "left_from_a_dot",
     .dots_in_code = 3,
     .remark = "a is computed in registers",
     .step = "sum += (half)score @ middle",
     .left = "(half)clip(tile @ *(z + d[:, newaxis] * 64 + d), -1.f, 1.f) * (half)2",
     .renewed_words = 16},
    {.name = "left_of_two_dots",
     .dots_in_code = 4,
     .remark = "a is computed in registers",
     .step = "half p[TM, 64] = score; sum += (half)clip(p @ right, -2.f, 2.f) @ right; sum = sum * flip + p @ middle",
     .renewed_words = 32},
    {.name = "three_dots",
     .dots_in_code = 3,
     .remark = "runs beside",
     .step = "auto other = left @ ^right; sum += (half)(score + other) @ middle"},
};

std::string source_of(const Chain& chain) {
  return fmt::format("#define TM {}\n#define LEFT(tile) {}\n#define MASKED {}\n#define STEP {}\n{}", chain.rows,
                     chain.left, chain.masked, chain.step, kChain);
}

/// The five programs run 0 to 6 iterations.
std::vector<float> run_on(Device device, const Chain& chain) {
  const int rows = 5 * chain.rows - 9;
  const auto whole = [&](int seed) {
    return Tensor::filled(device, f16, {640, 64}, Distribution::uniform(-1, 1, 0), seed);
  };
  const Tensor out = Tensor::zeros(device, f32, {rows, 64});
  Module::parse(source_of(chain))
      .kernel({}, {.num_stages = chain.stages, .max_multiprocessors = 2, .schedule = kUsualSchedule})
      .launch(device, 5, out, whole(1), whole(2), whole(3), rows, 270, 40);
  return out.to_vector<float>();
}

class ChainedDots : public testing::TestWithParam<Chain> {};
INSTANTIATE_TEST_SUITE_P(, ChainedDots, testing::ValuesIn(kChains), [](const auto& info) { return info.param.name; });

TEST_P(ChainedDots, TakeTheExpectedForm) {
  const ir::Function function = test::optimized(source_of(GetParam()));
  Facts facts = test::facts_for(function, {});
  const cuda::Compiled compiled =
      cuda::compile(function, facts, {.num_stages = GetParam().stages, .schedule = kUsualSchedule}, 90, true);
  std::string remarks;
  for (const Remark& remark : compiled.remarks) remarks += remark.text + '\n';
  EXPECT_THAT(remarks, HasSubstr(GetParam().remark));
  int dots = 0;
  for (std::size_t at = 0; (at = compiled.schedule.find("= dot ", at + 1)) != std::string::npos;) ++dots;
  EXPECT_EQ(dots, GetParam().dots_in_code);
  const std::string source = cuda::thread::print(compiled.kernel);
  int renewed = 0;
  for (std::size_t at = 0; (at = source.find("dynamic_smem_size", at + 1)) != std::string::npos;) ++renewed;
  EXPECT_EQ(renewed, GetParam().renewed_words);
}

TEST_P(ChainedDots, GiveTheResultOfTheInterpreter) {
  const std::vector<float> expected = run_on(Device::named("interp"), GetParam());
  for (const std::string& device : test::present_devices()) {
    EXPECT_TRUE(device == "interp" || device == "cpu" || run_on(Device::named(device), GetParam()) == expected)
        << device;
  }
}

// As in attention's backward pass, the two kinds of program load tiles of one shape in opposite directions, and only
// one of them loads vectors. The list of blocks makes their steps uneven.
constexpr const char* kTwoKinds = R"(
__global__ void two_kinds(float* out, half* x, half* y, half* z, float* bias, int* jumps, int steps) {
  int program = get_program_id(0);
  auto m = (program * 128 + 0 ... 128)[:, newaxis];
  auto d = 0 ... 128;
  float first[128, 128] = 0;
  int at = 0;
  if (program % 2 == 0) {
    half left[128, 128] = *(x + m * 128 + d), other[128, 128] = *(y + m * 128 + d);
    for (int step = 0; step < steps + program; ++step) {
      auto n = at * 64 + 0 ... 64;
      half middle[128, 64] = *(y + n * 128 + d[:, newaxis]);
      float score[128, 64] = fmin(fabs(left @ middle), 2.f);
      half right[128, 64] = *(z + n * 128 + d[:, newaxis]);
      first += (half)(score * (other @ right)) @ ^middle;
      at += *(jumps + step);
    }
  } else {
    half left[128, 128] = *(z + m * 128 + d), other[128, 128] = *(x + m * 128 + d);
    float second[128, 128] = 0;
    int row = 0;
    for (int step = 0; step < steps; ++step) {
      auto n = row + 0 ... 64;
      half middle[128, 64] = *(x + n * 128 + d[:, newaxis]);
      float score[128, 64] = fmin(fabs(left @ middle - *(bias + n)), 2.f);
      half right[64, 128] = *(y + n[:, newaxis] * 128 + d);
      second += (half)score @ right;
      first += (half)(score * (other @ ^right - *(bias + n + 64))) @ ^middle;
      row += *(jumps + step) * 64;
    }
    first += second;
  }
  *(out + m * 128 + d) = first;
})";

TEST(ChainedDotsOfTwoKinds, ShareRingsAndStartTogether) {
  const ir::Function function = test::optimized(kTwoKinds);
  Facts facts = test::facts_for(function, {});
  const std::string schedule = cuda::compile(function, facts, {.schedule = kUsualSchedule}, 90, true).schedule;
  EXPECT_THAT(schedule, HasSubstr("buffer 1: 4 x [128, 64], axis 0 inner, swizzle 128, in ring 1"));
  EXPECT_THAT(schedule, HasSubstr("buffer 2: 4 x [64], axis 0 inner, swizzle 0, in ring 0"));
  EXPECT_THAT(schedule, HasSubstr("buffer 3: 4 x [64], axis 0 inner, swizzle 0, in ring 1"));
  const std::regex of_two(R"(launch\.\d+ %\d+, %\d+ )");
  EXPECT_EQ(std::distance(std::sregex_iterator(schedule.begin(), schedule.end(), of_two), {}), 2) << schedule;
}

TEST(ChainedDotsOfTwoKinds, GiveTheResultOfTheInterpreter) {
  const auto run = [](const std::string& name) {
    const Device device = Device::named(name);
    const auto whole = [&](DType type, int seed) {
      return Tensor::filled(device, type, {1024, 128}, Distribution::uniform(-1, 1, 0), seed);
    };
    const Tensor out = Tensor::zeros(device, f32, {512, 128});
    const Tensor jumps = Tensor::filled(device, i32, {8}, Distribution::uniform(0, 2, 0), 5);
    Module::parse(kTwoKinds)
        .kernel({}, {.max_multiprocessors = 1, .schedule = kUsualSchedule})
        .launch(device, 4, out, whole(f16, 1), whole(f16, 2), whole(f16, 3), whole(f32, 4), jumps, 3);
    return out.to_vector<float>();
  };
  const std::vector<float> expected = run("interp");
  for (const std::string& device : test::present_devices())
    EXPECT_TRUE(device == "interp" || device == "cpu" || run(device) == expected) << device;
}

}  // namespace
}  // namespace tw
