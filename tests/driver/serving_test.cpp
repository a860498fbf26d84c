#include "tilewright/serving.hpp"

#include <gmock/gmock.h>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/serving/bundles.hpp"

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
