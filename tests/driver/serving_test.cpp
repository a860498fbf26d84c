#include <gmock/gmock.h>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/every_operator.hpp"
#include "tilewright/cuda_module.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::runtime {
namespace {

using test::error_of;
using testing::HasSubstr;

TEST_F(MockDriver, EachFaultSaysWhatToDoAndTheNextLaunchWorks) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Kernel kernel = Module::parse("__global__ void k(int n) {}").kernel();
  const auto launch = [&] { kernel.launch(Device::cuda(), 1, 0); };
  EXPECT_THAT(error_of([] { Device::cuda(2); }), HasSubstr("use a newer GPU"));
  EXPECT_THAT(error_of([] { Tensor::empty(Device::cuda(), f32, {1 << 30}); }),
              HasSubstr("4294967296 bytes do not fit; free some"));
  mock_.load_result = 200;
  EXPECT_THAT(error_of(launch), HasSubstr("the driver is for CUDA 13.0, so update it"));
  mock_.load_result = 0;
  mock_.launch_result = cu::kOutOfMemory;
  EXPECT_THAT(error_of(launch), HasSubstr("free some of the GPU's memory"));
  mock_.launch_result = 0;
  EXPECT_NO_THROW(launch());
}

TEST_F(MockDriver, AnInterpretedKernelWorksOnCopiesOfTheGpusTensors) {
  const Device gpu = Device::cuda();
  const Kernel kernel =
      Module::parse("__global__ void k(int* y, int* x) { y[0 ... 2] = 10 * x[0 ... 2]; y[2] = x[0]; }")
          .kernel("k", {.checked = true, .interpreted = true});
  const Tensor both = Tensor::from(gpu, std::vector{1, 2, 3, 4});
  kernel.launch(gpu, 1, both.slice(0, 0, 3), both.slice(0, 1, 4));
  EXPECT_THAT(both.to_vector<int>(), testing::ElementsAre(20, 30, 30, 4));
  EXPECT_THAT(error_of([&] { kernel.launch(gpu, 1, both.slice(0, 0, 2), both); }), HasSubstr("out of bounds"));
  EXPECT_THAT(error_of([&] { kernel.launch(gpu, 1, both, static_cast<int*>(both.data())); }),
              HasSubstr("pass a tensor"));
  EXPECT_EQ(mock_.launch_count, 0);
}

TEST_F(MockDriver, EventsAndPinnedMemoryReachTheDriver) {
  const Device gpu = Device::cuda();
  const Stream first = Stream::create(gpu), second = Stream::create(Device::cuda(1));
  const Event event(gpu);
  {
    const Tensor host = Tensor::pinned(gpu, i32, {2});
    EXPECT_EQ(mock_.allocations, 1);
    transfer(first, host, Tensor::from(first, std::vector{4, 5}));
    EXPECT_THAT(host.to_vector<int>(), testing::ElementsAre(4, 5));
  }
  EXPECT_EQ(mock_.allocations, 0);
  mock_.is_busy = true;
  event.record(first);
  event.order_before(second);
  EXPECT_EQ(mock_.waiting, second.native());
  EXPECT_FALSE(event.is_done());
  event.synchronize();
  EXPECT_TRUE(event.is_done());
  EXPECT_THAT(error_of([&] { event.record(second); }), HasSubstr("the event is for"));
}

TEST_F(MockDriver, AnOperatorThatCompilesDoesNotSpoilTheCaptureOfAGraph) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, f32, {64});
  const Graph graph(stream, [&] { map(stream, x, "x + 1", {{"x", x}}); });
  EXPECT_EQ(mock_.launches.at(0).stream, stream.native());
  EXPECT_FALSE(mock_.capture_spoiled);
  EXPECT_THAT(error_of([] { Graph(Device::cuda(), [] {}); }), HasSubstr("default stream"));
}

TEST_F(MockDriver, ABundleHoldsACudaModule) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const auto launch = [](const char* source) { CudaModule(source).kernel("k").launch(Device::cuda(), {1, 32}, 3); };
  launch("__global__ void k(int n) {}");
  save_bundle(sandbox_.folder / "bundle");
  sandbox_.restart();
  load_bundle(sandbox_.folder / "bundle");
  freeze();
  launch("__global__ void k(int n) {}");
  EXPECT_EQ(mock_.launch_count, 2);
  EXPECT_THAT(error_of([&] { launch("__global__ void k(int other) {}"); }), HasSubstr("frozen"));
}

TEST_F(MockDriver, TheGeneralKernelOfEveryOperatorCompiles) {
  TW_SKIP_IF(test::why_no_nvrtc());
  mock_.recording = false;
  const auto run_all = [](std::int64_t n, int shift) {
    for (const test::OperatorCase& one : test::every_operator()) {
      one.bind(one.tensors(Device::cuda(), n, shift))(Device::cuda());
    }
  };
  warm_up([&] { run_all(32, 0); });
  freeze();
  run_all(77, 1);
  EXPECT_GE(mock_.launch_count, std::ssize(test::every_operator()));
}

TEST_F(MockDriver, ABundleOfTheFirstReleaseIsLaunchedWithItsTensorMaps) {
  load_bundle("tests/serving/release-0.1.bundle");
  const auto tensor = [](std::uintptr_t address, DType type) {
    return TensorView(Device::cuda(), reinterpret_cast<void*>(address << 32), type, {1 << 14});
  };
  Module::load("tests/serving/release-0.1.tc")
      .kernel()
      .launch(Device::cuda(), 2, tensor(5, f32), tensor(6, f16), tensor(6, f16), 100, 128);
  EXPECT_EQ(Device::best(), Device::cuda());
  EXPECT_EQ(sandbox_.compiles(), 0);
  EXPECT_EQ(mock_.launches.size(), 1U);
  EXPECT_THAT(mock_.maps.at(0).extents, testing::ElementsAre(128, 100));
}

}  // namespace
}  // namespace tw::runtime
