// What a dependent launch loads and prefetches before it waits for the kernel before it.
#include <gmock/gmock.h>

#include <set>

#include "cuda/compile.hpp"
#include "cuda/schedule/steps.hpp"
#include "cuda/thread/printer.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/lowering.hpp"
#include "sim/simulator.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kLineBytes = 128;

/// The lines of `w` that were fetched early, by their numbers.
using Lines = std::set<std::int64_t>;

struct Outcome {
  Lines lines;  ///< Into L2.
  Lines loaded;
  std::string remarks;
  bool is_persistent;
};

/// Every pointer gets a buffer of zeros, and only `w` is constant.
Outcome run_early(const std::string& source, Arguments arguments, const GridSize& grid, CodegenOptions options = {}) {
  struct alignas(256) Buffer {
    std::array<char, 1 << 19> bytes;
  };
  const ir::Function function = optimized(source);
  std::map<std::string, Buffer> buffers;
  std::vector<Bits> values;
  for (const ir::Value* param : function.body().args) {
    const std::string& name = function.params[param->position].name;
    if (param->type.is_pointer()) arguments[name] = reinterpret_cast<std::int64_t>(&buffers[name]);
    values.push_back(arguments.at(name));
  }
  options.dependent_launch = true;
  options.constant_tensors = {"w"};
  Facts facts = facts_for(function, arguments);
  const cuda::Compiled compiled = cuda::compile(function, facts, options, 90);
  Outcome outcome{.is_persistent = compiled.plan.blocks_per_multiprocessor > 0};
  for (const Remark& remark : compiled.remarks) outcome.remarks += remark.text + "\n";
  const sim::Counters counters = sim::run(compiled.kernel, compiled.plan, grid, values, {.multiprocessors = 2});
  const auto line_of = [&](Bits address) {
    return (static_cast<std::int64_t>(address) - arguments.at("w")) / kLineBytes;
  };
  for (const Bits address : counters.early_prefetches) outcome.lines.insert(line_of(address));
  for (const Bits address : counters.early_loads) outcome.loaded.insert(line_of(address));
  return outcome;
}

/// The first `lines` of each row.
Lines starts_of_rows(int rows, int lines_in_row, int lines) {
  Lines all;
  for (int at = 0; at < rows * lines; ++at) all.insert(at / lines * lines_in_row + at % lines);
  return all;
}

constexpr const char* kProduct = R"(__global__ void k(float* y, const half* x, const half* w, int N, int K) {
  auto n = (get_program_id(1) * get_num_programs(0) + get_program_id(0)) * 128 + 0 ... 128;
  float sum[64, 128] = 0;
  for (int first = 0; first < K; first += 128) {
    auto k = first + 0 ... 128;
    sum += *?(k[newaxis, :] < K)(x + (0 ... 64)[:, newaxis] * K + k[newaxis, :]) @
           *?(k[:, newaxis] < K && n[newaxis, :] < N)(w + n[newaxis, :] * K + k[:, newaxis]);
  }
  *?(n[newaxis, :] < N)(y + (0 ... 64)[:, newaxis] * N + n[newaxis, :]) = sum;
})";

TEST(Prelude, AProductPrefetchesWithinItsMask) {
  for (const int schedule : {2, 9}) {
    const Outcome outcome = run_early(kProduct, {{"N", 200}, {"K", 384}}, {1, 2, 1}, {.schedule = schedule});
    EXPECT_EQ(outcome.is_persistent, schedule == 9);
    EXPECT_EQ(outcome.lines, starts_of_rows(200, 6, 6)) << schedule;
  }
  EXPECT_EQ(run_early(kProduct, {{"N", 100}, {"K", 64}}, {1, 1, 1}).lines, starts_of_rows(100, 1, 1));
}

TEST(Prelude, APersistentBlockPrefetchesForItsFirstProgramOnly) {
  EXPECT_EQ(run_early(kProduct, {{"N", 512}, {"K", 64}}, {4, 1, 1}, {.schedule = 10}).lines, starts_of_rows(256, 1, 1));
}

std::string with_body(const std::string& body) {
  return "__global__ void k(float* y, const float* w, const int* table, int n) {\n"
         "  int own = get_program_id(0); auto i = 0 ... 1024;\n" +
         body + "\n}";
}

TEST(EarlyLoads, PassTheOthersThatComeFirst) {
  const std::string source = with_body("float top = y[i][max]; y[own * 1024 + 1024 + i] = top * w[own * 1024 + i];");
  const Outcome outcome = run_early(source, {{"n", 0}}, {2, 1, 1});
  EXPECT_EQ(outcome.loaded, starts_of_rows(2, 32, 32));
  EXPECT_THAT(outcome.lines, IsEmpty());
}

TEST(Prelude, FollowsBranchesOnWhatIsKnown) {
  const std::string source = with_body("if (own >= n) return; y[own * 1024 + i] += w[own * 1024 + i];");
  EXPECT_EQ(run_early(source, {{"n", 2}}, {3, 1, 1}).lines, starts_of_rows(2, 32, 32));
}

TEST(Prelude, TheBlocksOfAClusterShareATile) {
  const std::string source = with_body("if (own >= n) y[own] = w[own * 8192 + 0 ... 8192][+];");
  EXPECT_EQ(run_early(source, {{"n", 0}}, {2, 1, 1}, {.num_blocks = 4}).lines, starts_of_rows(2, 256, 256));
}

TEST(Prelude, ALoopGoesFurtherInASmallGrid) {
  const std::string source =
      with_body("if (own == 0) for (int j = 0; j < n; ++j) y[0 ... 4096] += w[j * 4096 + 0 ... 4096];");
  for (const auto& [programs, iterations] : {std::pair(1, 16), {64, 8}, {200, 4}})
    EXPECT_EQ(run_early(source, {{"n", 20}}, {programs, 1, 1}).lines, starts_of_rows(iterations, 128, 128)) << programs;
}

TEST(Prelude, StopsAtTheLimitForAGrid) {
  const std::string source = with_body("if (own >= n) y[own] = w[(own - n) * 16384 + 0 ... 16384][+];");
  EXPECT_EQ(run_early(source, {{"n", 255}}, {258, 1, 1}).lines, starts_of_rows(1, 512, 512));
}

TEST(Prelude, LeavesOutWhatMemoryDecides) {
  for (const auto& [body, reason] : {std::pair("y[i] = w[*table + i];", "depends on memory"),
                                     {"y[i] = i <= *table ? w[i] : 0;", "depends on memory"},
                                     {"if (*table == 0) y[i] = w[i];", "whether it runs"},
                                     {"for (int j = 0; j <= *table; ++j) y[i] += w[j * 1024 + i];", "whether it runs"},
                                     {"if (n > 0) y[i] = w[i * n];", "neighbours"}}) {
    const Outcome outcome = run_early(with_body(body), {{"n", 3}}, {1, 1, 1});
    EXPECT_THAT(outcome.lines, IsEmpty()) << body;
    EXPECT_THAT(outcome.loaded, IsEmpty()) << body;
    EXPECT_THAT(outcome.remarks, HasSubstr(reason)) << body;
  }
}

TEST(Prelude, ChangesNothingWhereALaunchCannotStartEarly) {
  const ir::Function function = optimized(kProduct);
  const auto source = [&](int arch, const CodegenOptions& options) {
    Facts facts = facts_for(function, {});
    return cuda::thread::print(cuda::compile(function, facts, options, arch).kernel);
  };
  EXPECT_EQ(source(80, {.dependent_launch = true, .constant_tensors = {"w"}}), source(80, {}));
  EXPECT_EQ(source(90, {.cooperative = true, .dependent_launch = true, .constant_tensors = {"w"}}),
            source(90, {.cooperative = true}));
}

TEST(DependentLaunch, OnlyASequelAdmitsTheNextKernelBeforeItWaits) {
  const ir::Function function = optimized(with_body("y[i] = w[i];"));
  for (const bool is_sequel : {false, true}) {
    Facts facts = facts_for(function, {});
    const std::string source = cuda::thread::print(
        cuda::compile(function, facts, {.dependent_launch = true, .is_sequel = is_sequel}, 90).kernel);
    EXPECT_EQ(source.find("griddepcontrol.launch_dependents") < source.find("griddepcontrol.wait"), is_sequel);
  }
}

TEST(Prelude, OneThatLoadsFailsTheVerifier) {
  const std::string source = with_body("if (n > 0) y[i] = w[i];");
  const ir::Function function = optimized(source);
  Facts facts = facts_for(function, {});
  const CodegenOptions options{.dependent_launch = true, .constant_tensors = {"w"}};
  cuda::Schedule schedule = cuda::make_schedule(function, facts, options, cuda::Target::of(90, options), 1);
  ASSERT_NE(schedule.prelude, nullptr);
  schedule.prelude = std::make_unique<cuda::Role>("prelude", optimized(source), facts, 0, schedule.prelude->warps);
  EXPECT_THROW(cuda::verify(schedule), InternalError);
}

TEST(ConstantTensors, MustNamePointers) {
  const Module module = Module::parse(kProduct);
  EXPECT_THAT(error_of([&] { module.kernel({}, {.constant_tensors = {"weights"}}); }), HasSubstr("'weights'"));
  EXPECT_THAT(error_of([&] { module.kernel({}, {.constant_tensors = {"K"}}); }), HasSubstr("not a pointer"));
}

class ConstantTensorsOn : public OnEachDevice {};
TW_ON_EACH_DEVICE(ConstantTensorsOn);

// Each launch reads what another program of the one before it wrote.
TEST_P(ConstantTensorsOn, OtherLoadsStillWait) {
  const bool is_gpu = device().kind() == Device::Kind::Cuda;
  const int programs = is_gpu ? 64 : 2, rounds = is_gpu ? 500 : 2;
  const Kernel kernel = Module::parse(R"(__global__ void k(int* to, const int* from, const int* steps) {
    int own = get_program_id(0), next = (own + 1) % get_num_programs(0);
    to[own * 1024 + 0 ... 1024] = from[next * 1024 + 0 ... 1024] + steps[0 ... 1024];
  })")
                            .kernel({}, {.constant_tensors = {"steps"}});
  const Stream stream = Stream::create(device());
  const Tensor even = Tensor::zeros(stream, i32, {programs * 1024}), odd = Tensor::zeros(stream, i32, even.shape());
  const Tensor ones = Tensor::from(stream, std::vector<int>(1024, 1));
  stream.synchronize();
  const auto chain = [&] {
    for (int round = 0; round < rounds; ++round) {
      kernel.launch(stream, programs, odd, even, ones);
      kernel.launch(stream, programs, even, odd, ones);
    }
  };
  chain();
  Graph(stream, chain).launch(stream);
  stream.synchronize();
  EXPECT_THAT(even.to_vector<int>(), testing::Each(4 * rounds));
}

}  // namespace
}  // namespace tw::test
