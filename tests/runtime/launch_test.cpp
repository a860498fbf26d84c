#include <gmock/gmock.h>
#include <omp.h>
#include <sys/wait.h>

#include <numeric>
#include <thread>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "tilewright/timing.hpp"

namespace tw {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kCountVisits = R"(
__global__ void k(int* visits) {
  int at = (get_program_id(2) * get_num_programs(1) + get_program_id(1)) * get_num_programs(0) + get_program_id(0);
  *(visits + at) += 1;
})";

class Launch : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Launch);

TEST_P(Launch, RunsEachProgramOnceAlsoInATallGrid) {
  for (const Grid grid : {Grid(1), Grid(7, 3, 5), Grid(65537), Grid(1, 65537), Grid(1, 1, 65537)}) {
    std::vector<int> visits(grid.x * grid.y * grid.z);
    test::run(device(), kCountVisits, grid, {visits}, {.num_warps = 1});
    EXPECT_EQ(static_cast<std::size_t>(std::count(visits.begin(), visits.end(), 1)), visits.size());
  }
}

TEST_P(Launch, AnEmptyGridDoesNothing) {
  const Module triton =
      Module::parse("import triton\n@triton.jit\ndef k(visits): tl.store(visits, 1)", {}, "kernel.py");
  std::vector<int> visits(1);
  for (const Grid grid : {Grid(0), Grid(70000, 0), Grid(1, 70000, 0)}) {
    test::run(device(), kCountVisits, grid, {visits});
    test::run(device(), triton.kernel(), grid, {visits});
  }
  EXPECT_THAT(visits, ElementsAre(0));
}

TEST_P(Launch, LocksBetweenProgramsWork) {
  std::vector<int> total(64), lock(1);
  test::run(device(), R"(
    __global__ void k(int* total, int* lock) {
      while (atomic_cas(lock, 0, 1) != 0) {}
      *(total + 0 ... 64) += get_program_id(0);
      atomic_xchg(lock, 0);
    })",
            100, {total, lock});
  EXPECT_THAT(total, Each(4950));
}

TEST_P(Launch, OverlappingArgumentsKeepProgramOrderAfterDisjointOnes) {
  const Kernel kernel = Module::parse(R"(
    __global__ void k(int* to, int* from) {
      for (int step = 0; step < 4; step++) *(to + 64 * step + 0 ... 64) = *(from + 64 * step + 0 ... 64) + 1;
    })")
                            .kernel();
  const Tensor x = Tensor::zeros(device(), i32, {320}), y = Tensor::zeros(device(), i32, {320});
  kernel.launch(device(), 1, Arg(y, 64), x);
  EXPECT_EQ(y.to_vector<int>().back(), 1);
  kernel.launch(device(), 1, Arg(x, 64), x);
  EXPECT_EQ(x.to_vector<int>().back(), 4);
}

TEST_P(Launch, ManyThreadsShareAKernelAndItsCompiles) {
  const test::Sandbox sandbox;
  constexpr int kThreads = 6;
  const auto load = [] { return Module::load("examples/add.tc", {{"TYPE", i32}, {"BLOCK", 128}}).kernel(); };
  const Kernel shared = load();
  std::vector<std::vector<int>> results(kThreads);
  std::vector<std::thread> threads;
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([&, index] {
      const Stream stream = Stream::create(device());
      const Kernel add = index % 2 == 0 ? shared : load();
      const Tensor x = Tensor::from(stream, std::vector<int>(256, index)), y = Tensor::zeros(stream, i32, {256});
      const Tensor z = Tensor::like(x);
      for (int round = 0; round < 5; ++round) {
        add.launch(stream, 2, z, x, y, 256);
        add.launch(stream, 2, y, x, z, 256);
      }
      stream.synchronize();
      results[index] = y.to_vector<int>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (int index = 0; index < kThreads; ++index) EXPECT_EQ(results[index], std::vector<int>(256, 10 * index));
  EXPECT_EQ(sandbox.compiles(), 1);
}

TEST_P(Launch, DoBenchRunsTheWorkAndOrdersItsFigures) {
  const Kernel kernel = Module::parse(kCountVisits).kernel();
  const Tensor visits = Tensor::zeros(device(), i32, {1});
  const Timing timing =
      do_bench(device(), [&] { kernel.launch(device(), 1, visits); }, {.warmup_seconds = 0, .seconds = 0});
  EXPECT_EQ(timing.runs, 3);
  EXPECT_THAT(visits.to_vector<int>(), ElementsAre(5));
  EXPECT_TRUE(timing.min <= timing.p20 && timing.p20 <= timing.median && timing.median <= timing.p80);
}

TEST(Specialization, CompilesOnlyForFactsThatMatter) {
  const test::Sandbox sandbox;
  const Device gpu = Device::named("sim:sm_80");
  const Kernel kernel = Module::parse("__global__ void k(float* x, int any) { *(x + 0 ... 1024) = any; }").kernel();
  const Tensor x = Tensor::zeros(gpu, f32, {1025});
  for (const int any : {0, 1, 16, -3}) kernel.launch(gpu, 1, x, any);
  EXPECT_EQ(sandbox.compiles(), 1);
  // The simulator reports a misaligned vector, so this passes only if the aligned variant is not taken.
  kernel.launch(gpu, 1, Arg(x, 1), 5);
  EXPECT_EQ(x.to_vector<float>().front(), -3);
  EXPECT_EQ(x.to_vector<float>().back(), 5);
}

TEST(Cpu, AForkedChildDoesNotWaitForItsParentsThreads) {
  const Kernel kernel = Module::parse(kCountVisits).kernel();
  std::vector<int> visits(64);
  const int threads_before = omp_get_max_threads();
  omp_set_num_threads(3);
  kernel.launch(Device::cpu(), 64, visits.data());
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    kernel.launch(Device::cpu(), 64, visits.data());
    _exit(std::accumulate(visits.begin(), visits.end(), 0));
  }
  int status = 0;
  waitpid(child, &status, 0);
  omp_set_num_threads(threads_before);
  EXPECT_TRUE(WIFEXITED(status));
  EXPECT_EQ(WEXITSTATUS(status), 128);
}

TEST(Cpu, KernelsThatAreLoadedAndDroppedAreNeverMistakenForEachOther) {
  const Module module = Module::parse("__global__ void k(int* out) { *out = VALUE; }");
  std::vector<Kernel> kept;
  const std::size_t descriptors = list_folder("/proc/self/fd").size();
  for (int value = 0; value < 6; ++value) {
    const Context::Scope own{Context()};
    const Kernel kernel = module.kernel({}, {.constants = {{"VALUE", value}}});
    int out = -1;
    kernel.launch(Device::cpu(), 1, &out);
    EXPECT_EQ(out, value);
    if (value % 2 == 0) kept.push_back(kernel);
  }
  EXPECT_EQ(list_folder("/proc/self/fd").size(), descriptors);
}

TEST(Cpu, WithoutACompilerTheInterpreterRunsAndWarnsOnce) {
  const test::Sandbox sandbox;
  const test::ScopedVariable path("PATH", "/nowhere"), named("TILEWRIGHT_CC", "");
  std::vector<int> visits(4);
  test::run(Device::cpu(), kCountVisits, 4, {visits});
  test::run(Device::cpu(), kCountVisits, 4, {visits}, {.num_warps = 2});
  EXPECT_THAT(visits, Each(2));
  EXPECT_THAT(sandbox.warnings, ElementsAre(HasSubstr("no C compiler")));
}

TEST(Cpu, AFailedCompileIsReportedAndTheNextOneWorks) {
  const test::Sandbox sandbox;
  const Kernel kernel = Module::parse(kCountVisits).kernel();
  int visits = 0;
  {
    const test::ScopedVariable compiler("TILEWRIGHT_CC", "false");
    EXPECT_THAT(test::error_of([&] { kernel.launch(Device::cpu(), 1, &visits); }), HasSubstr("false failed"));
  }
  kernel.launch(Device::cpu(), 1, &visits);
  EXPECT_EQ(visits, 1);
}

}  // namespace
}  // namespace tw
