#include <gmock/gmock.h>

#include <bit>
#include <cstring>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "passes/messages.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/devices/memory.hpp"
#include "tilewright/plan.hpp"
#include "tilewright/timing.hpp"

namespace tw::runtime {
namespace {

using test::error_of;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

template <class T>
T parameter(const mock::LaunchRecord& launch, int position) {
  T value;
  std::memcpy(&value, launch.parameters.at(position).data(), sizeof value);
  return value;
}

cu::Handle current_context() {
  cu::Handle context = nullptr;
  cu::driver().current_context(&context);
  return context;
}

Kernel store_kernel() {
  return Module::parse("__global__ void k(float* x, short n, float v) { *(x + n) = v; }").kernel();
}

TEST_F(MockDriver, AGpuThatIsAbsentOrTooOldIsExplained) {
  EXPECT_THAT(error_of([] { Device::cuda(2); }), HasSubstr("cuda:2 is sm_75, and kernels need sm_80"));
  EXPECT_THAT(error_of([] { Device::named("cuda:3"); }), HasSubstr("sees 3 GPUs"));
}

TEST_F(MockDriver, AFailureInTheLogIsThrownOnceWhenItsStreamIsSynchronized) {
  TW_SKIP_IF(test::why_no_nvrtc());
  using namespace passes::message_log;
  const Stream stream = Stream::create(Device::cuda(0));
  mock_.parameter_bytes = {4, 8, 8, sizeof(GridParams)};
  const Kernel kernel = Module::parse(R"(__global__ void k(int n) { assert(n > 0, "no work"); })").kernel();
  const Graph graph(stream, [&] { kernel.launch(stream, {9}, 0); });
  EXPECT_NO_THROW(stream.synchronize());

  auto* log = parameter<Bits*>(mock_.launches.back(), 1);
  log[kFailures] = 1;
  log[kFirstFailure + kSite] = parameter<Bits>(mock_.launches.back(), 2);
  log[kFirstFailure + kProgram] = 8;
  EXPECT_NO_THROW(Stream::create(Device::cuda(0)).synchronize());
  EXPECT_THAT(error_of([&] { stream.synchronize(); }), HasSubstr("program (8, 0, 0) of 'k': no work"));
  EXPECT_NO_THROW(Device::cuda(0).synchronize());
}

TEST_F(MockDriver, ALaunchPassesItsArgumentsAndStreamAndRestoresTheContext) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Device gpu = Device::cuda(0);
  const Tensor x = Tensor::empty(gpu, f32, {4});
  char stream = 0;
  mock_.parameter_bytes = {8, 2, 4, sizeof(GridParams)};
  for (const cu::Handle before : {cu::Handle(), cu::primary_context(0), cu::primary_context(1)}) {
    const cu::ContextScope scope(cu::driver(), before);
    store_kernel().launch({gpu, &stream}, {5, 6, 7}, x, -3, 1.5);
    EXPECT_EQ(current_context(), before);
    const mock::LaunchRecord& launch = mock_.launches.back();
    EXPECT_THAT(launch, FieldsAre(cu::primary_context(0), &stream, ElementsAre(5, 6, 7), _, _, 1, _));
    EXPECT_EQ(parameter<void*>(launch, 0), x.data());
    EXPECT_EQ(parameter<std::int16_t>(launch, 1), -3);
    EXPECT_EQ(parameter<float>(launch, 2), 1.5);
    EXPECT_THAT(parameter<GridParams>(launch, 3), FieldsAre(ElementsAre(5, 6, 7), 0, 0, 0));
  }
  mock_.launch_result = 700;
  EXPECT_THAT(error_of([&] { store_kernel().launch(gpu, 1, x, 0, 0); }), HasSubstr("mock failure (CUDA error 700)"));
  EXPECT_EQ(current_context(), nullptr);
}

TEST_F(MockDriver, LikeGpusShareACompileButNotTheirMemory) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Kernel kernel = store_kernel();
  for (const Device gpu : {Device::cuda(0), Device::cuda(1)}) kernel.launch(gpu, 1, Tensor::empty(gpu, f32, {1}), 0, 0);
  EXPECT_EQ(sandbox_.compiles() + sandbox_.disk_hits(), 1);
  EXPECT_EQ(mock_.loaded_modules, 2);
  for (const Device other : {Device::cuda(1), Device::cpu()}) {
    EXPECT_EQ(error_of([&] { kernel.launch(Device::cuda(0), 1, Tensor::empty(other, f32, {1}), 0, 0); }),
              "argument 'x' of k: the tensor is on " + other.name() + ", but the launch is on cuda:0");
  }
}

TEST_F(MockDriver, ADroppedKernelIsUnloadedUnlessAGraphCapturedIt) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Stream stream = Stream::create(Device::cuda());
  const auto launch = [&] { store_kernel().launch(stream, 1, Tensor::empty(stream, f32, {1}), 0, 0); };
  launch();
  sandbox_.restart();
  EXPECT_EQ(mock_.loaded_modules, 0);

  const Graph graph(stream, launch);
  sandbox_.restart();
  EXPECT_EQ(mock_.loaded_modules, 1);
  EXPECT_FALSE(mock_.capture_spoiled);
  EXPECT_EQ(sandbox_.disk_hits(), 1);
}

TEST_F(MockDriver, ATallGridTakesSeveralLaunches) {
  mock_.parameter_bytes = {sizeof(GridParams)};
  GpuKernel(cu::primary_context(0), {{.threads = 32}}).run({.grid = {2, 70000, 1}});
  ASSERT_EQ(mock_.launches.size(), 2U);
  EXPECT_THAT(mock_.launches[1].grid, ElementsAre(2, 70000 - 65535, 1));
  EXPECT_THAT(parameter<GridParams>(mock_.launches[1], 0), FieldsAre(ElementsAre(2, 70000, 1), 65535, 0, 0));
}

TEST_F(MockDriver, ATallGridStartsItsProgramsInOrder) {
  mock_.parameter_bytes = {sizeof(GridParams)};
  GpuKernel(cu::primary_context(0), {{.threads = 32}}).run({.grid = {1, 70000, 2}});
  ASSERT_EQ(mock_.launches.size(), 4U);
  EXPECT_THAT(parameter<GridParams>(mock_.launches[1], 0), FieldsAre(_, 65535, 0, _));
  EXPECT_THAT(parameter<GridParams>(mock_.launches[2], 0), FieldsAre(_, 0, 1, _));
}

TEST_F(MockDriver, ACooperativeLaunchHasAllItsProgramsResidentOrIsRefused) {
  const GpuKernel kernel(cu::primary_context(0), {{.threads = 32, .cooperative = true}});
  kernel.run({.grid = {mock::kResidentBlocks, 1, 1}});
  EXPECT_THAT(error_of([&] {
                kernel.run({.grid = {mock::kResidentBlocks, 2, 1}});
              }),
              HasSubstr("a cooperative launch needs all of its 40 programs"));
  Variant persistent = persistent_variant();
  persistent.plan.cooperative = true;
  const std::array<Bits, 3> arguments{};
  EXPECT_THAT(error_of([&] {
                GpuKernel(cu::primary_context(0), persistent).run({nullptr, {11, 1, 1}, arguments, 10});
              }),
              HasSubstr("cooperative"));
  EXPECT_EQ(mock_.launch_count, 1);
}

TEST_F(MockDriver, APersistentKernelGetsItsSharedMemoryAndPairsWithinItsCap) {
  const GpuKernel kernel(cu::primary_context(0), persistent_variant());
  const std::array<Bits, 3> arguments{};
  kernel.run({nullptr, {100, 1, 1}, arguments, 7});
  kernel.run({nullptr, {101, 1, 1}, arguments, 7});
  EXPECT_THAT(mock_.launches, ElementsAre(FieldsAre(_, _, ElementsAre(6, 1, 1), 384, 200 << 10, 2, _),
                                          FieldsAre(_, _, ElementsAre(7, 1, 1), 384, 200 << 10, 1, _)));
}

TEST_F(MockDriver, ClustersAreNoLargerThanTheGpuCanStart) {
  mock_.largest_cluster = 1;
  GpuKernel(cu::primary_context(0), persistent_variant()).run({nullptr, {100, 1, 1}, std::array<Bits, 3>{}, 7});
  EXPECT_EQ(mock_.launches.back().cluster, 1U);

  TW_SKIP_IF(test::why_no_nvrtc());
  const Tensor x = Tensor::empty(Device::cuda(), f32, {8192});
  for (const unsigned largest : {8, 3, 1}) {
    mock_.largest_cluster = largest;
    Module::parse("__global__ void k(float* x) { float row[8192] = *(x + 0 ... 8192); *x = row[+]; }")
        .kernel({}, {.num_blocks = 8})
        .launch(Device::cuda(), 1, x);
    EXPECT_EQ(mock_.launches.back().cluster, std::bit_floor(largest));
    sandbox_.restart();
  }
}

TEST_F(MockDriver, TemporaryMemoryNeedsNoPool) {
  const Stream stream = Stream::create(Device::cuda(1));
  const auto use_some = [&] { EXPECT_NE(TemporaryMemory(stream, 100).data(), nullptr); };
  use_some();
  EXPECT_EQ(mock_.allocations, 0);
  const Graph graph(stream, use_some);
  EXPECT_EQ(mock_.allocations, 1);
  EXPECT_FALSE(mock_.capture_spoiled);
}

TEST_F(MockDriver, TensorMapsAreEncodedOnceAndPassedByValue) {
  const GpuKernel kernel(cu::primary_context(0), persistent_variant());
  mock_.parameter_bytes = {8, 4, 4, sizeof(GridParams), 128};
  const auto valid_and_map = [&](Bits base, Bits rows, Bits row_bytes) {
    kernel.run({nullptr, {1, 1, 1}, std::array{base, rows, row_bytes}, 1});
    return std::pair<int, int>(parameter<GridParams>(mock_.launches.back(), 3).valid_maps,
                               parameter<char>(mock_.launches.back(), 4));
  };
  EXPECT_EQ(valid_and_map(0x7000, 100, 256), std::pair(1, 1));
  EXPECT_EQ(valid_and_map(0x7000, 100, 512), std::pair(1, 2));
  EXPECT_EQ(valid_and_map(0x7000, 100, 256), std::pair(1, 1));
  EXPECT_EQ(valid_and_map(0x7000, 100, 130), std::pair(0, 0));
  ASSERT_EQ(mock_.maps.size(), 2U);
  EXPECT_THAT(mock_.maps[0],
              FieldsAre(cu::kMapU16, reinterpret_cast<void*>(0x7000), ElementsAre(64, 100), ElementsAre(256),
                        ElementsAre(64, 8), cu::kMapSwizzle128, cu::kMapL2Promotion256));
}

TEST_F(MockDriver, ATensorMapThatTheDriverRefusesIsDoneWithout) {
  Variant variant = persistent_variant();
  variant.plan.tensor_maps[0].dimensions[0].box = 512;
  mock_.parameter_bytes = {8, 4, 4, sizeof(GridParams)};
  GpuKernel(cu::primary_context(0), variant).run({nullptr, {1, 1, 1}, std::array<Bits, 3>{0x7000, 100, 256}, 1});
  EXPECT_EQ(parameter<GridParams>(mock_.launches.back(), 3).valid_maps, 0U);
  EXPECT_THAT(sandbox_.warnings, ElementsAre(HasSubstr("refused a tensor map")));
}

TEST_F(MockDriver, DoBenchReadsTheGpusClock) {
  EXPECT_DOUBLE_EQ(do_bench(Device::cuda(), [] {}, {.warmup_seconds = 0, .seconds = 0}).median, 0.002);
  EXPECT_EQ(current_context(), nullptr);
}

}  // namespace
}  // namespace tw::runtime
