// Counts the calls of operator new, which this program replaces, during warm launches.
#include <cstdlib>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/every_operator.hpp"
#include "tilewright/plan.hpp"

namespace {
thread_local int allocations = 0;
}

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
// A sanitizer has its own, which does not call the one above.
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace tw::runtime {
namespace {

int allocations_once_warm(const std::function<void()>& launch) {
  launch();
  const int before = allocations;
  for (int i = 0; i < 10; ++i) launch();
  return allocations - before;
}

void expect_no_allocation(Device device) {
  const Stream stream = Stream::create(device);
  const Tensor x = Tensor::zeros(stream, f32, {512}), z = Tensor::like(x);
  const Module module = Module::load("examples/add.tc", {{"TYPE", f32}});
  const Kernel add = module.kernel({}, {.configs = {{{{"BLOCK", 256}}}}});
  EXPECT_GT(allocations_once_warm([&] { add.bind(); }), 0) << "the counter is not counting";
  EXPECT_EQ(allocations_once_warm([&] { add.launch(stream, 2, z, x, x.data(), 512); }), 0);

  const Kernel frozen = add.precompile(device, {{.name = "z", .multiple_of = 16, .unaliased = true}});
  EXPECT_EQ(allocations_once_warm([&] { frozen.launch(stream, 2, z, x, x, 500); }), 0);

  const Kernel choosing = module.kernel({}, {.constants = {{"BLOCK", 256}}, .choose = [](const Call&) { return 0; }});
  EXPECT_EQ(allocations_once_warm([&] { choosing.launch(stream, 2, z, x, x, 500); }), 0);

  Call call = add.bind({{"z", z}, {"x", x}, {"y", x}});
  const Slot n = add.slot("n");
  const GridFunction grid = [n](const Call& bound, const Config& config) {
    return cdiv(bound.integer(n), config.at("BLOCK").integer());
  };
  EXPECT_EQ(allocations_once_warm([&] { call.set(n, 500).launch(stream, grid); }), 0);
}

using WarmLaunch = MockDriver;

TEST_F(WarmLaunch, OfATritonKernelAllocatesNothing) {
  const Device cpu = Device::cpu();
  const Tensor x = Tensor::zeros(cpu, f32, {2, 40}), y = Tensor::zeros(cpu, f16, {2, 40});
  const Kernel normalize = Module::load("examples/layer_norm.py").kernel();
  const auto in_two_ways = [&] {
    normalize.launch(cpu, 2, y, x, 40);
    normalize.launch(cpu, 2, x, x, 33, 64, nullptr, 1e-3);
  };
  EXPECT_EQ(allocations_once_warm(in_two_ways), 0);

  Call call = normalize.bind({{"y", y}, {"x", x}});
  const Slot width = normalize.slot("width");
  const GridFunction grid = [](const Call&, const Config& config) { return 128 / config.at("BLOCK").integer(); };
  EXPECT_EQ(allocations_once_warm([&] { call.set(width, 40).launch(cpu, grid); }), 0);
}

TEST_F(WarmLaunch, OfATunedKernelAllocatesNothing) {
  const Device cpu = Device::cpu();
  const Tensor x = Tensor::zeros(cpu, f32, {512});
  const Kernel add = Module::load("examples/add.tc", {{"TYPE", f32}})
                         .kernel({}, {.configs = {{{{"BLOCK", 256}}}, {{{"BLOCK", 512}}}}});
  EXPECT_EQ(allocations_once_warm([&] { add.launch(cpu, 2, x, x, x, 500); }), 0);
  const Kernel normalize =
      Module::load("examples/layer_norm.py").kernel({}, {.configs = {{.num_warps = 1}, {.num_warps = 2}}});
  EXPECT_EQ(allocations_once_warm([&] { normalize.launch(cpu, 2, x, x, 40); }), 0);
}

TEST_F(WarmLaunch, OnTheCpuAllocatesNothing) { expect_no_allocation(Device::cpu()); }

TEST_F(WarmLaunch, OnAGpuAllocatesNothing) {
  TW_SKIP_IF(test::why_no_nvrtc());
  mock_.recording = false;
  expect_no_allocation(Device::cuda());
  EXPECT_EQ(mock_.launch_count, 44);
}

void expect_no_allocation_by_operators(Device device) {
  const Stream stream = Stream::create(device);
  for (const test::OperatorCase& one : test::every_operator()) {
    const auto call = one.bind(one.tensors(device, 32));
    EXPECT_EQ(allocations_once_warm([&] { call(stream); }), 0) << one.name;
  }
  const test::OperatorCase& product = test::every_operator().front();
  const test::Tensors tensors = product.tensors(device, 32);
  const Plan plan(device, tensors, [&](const Stream& given, std::span<const TensorView> stand_ins) {
    product.bind({stand_ins.begin(), stand_ins.end()})(given);
  });
  const Graph graph(stream, [&] { plan.launch(stream, tensors); });
  EXPECT_EQ(allocations_once_warm([&] { plan.launch(stream, tensors), graph.launch(stream); }), 0);
}

TEST_F(WarmLaunch, OfAnOperatorOnTheCpuAllocatesNothing) { expect_no_allocation_by_operators(Device::cpu()); }

TEST_F(WarmLaunch, OfAnOperatorOnAGpuAllocatesNothing) {
  TW_SKIP_IF(test::why_no_nvrtc());
  mock_.recording = false;
  expect_no_allocation_by_operators(Device::cuda());
}

TEST_F(WarmLaunch, WithANewTensorMapAllocatesNothing) {
  mock_.recording = false;
  const GpuKernel kernel(cu::primary_context(0), persistent_variant());
  std::array<Bits, 3> arguments = {0x9000, 1, 128};
  const auto launch = [&] {
    ++arguments[1];
    kernel.run({nullptr, {8, 1, 1}, arguments, 4});
  };
  EXPECT_EQ(allocations_once_warm(launch), 0);
}

}  // namespace
}  // namespace tw::runtime
