#include "driver/fixture.hpp"
#include "helpers/devices.hpp"

namespace tw::runtime {
namespace {

TEST_F(MockDriver, NothingIsTunedWhileAGraphIsCaptured) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, f32, {512});
  const Kernel add = Module::load("examples/add.tc", {{"TYPE", f32}, {"BLOCK", 256}})
                         .kernel({}, {.configs = {{.num_warps = 1}, {.num_warps = 2}}});
  mock_.capturing = stream.native();
  add.launch(stream, 2, x, x, x, 512);
  EXPECT_EQ(mock_.launch_count, 1);
  EXPECT_FALSE(mock_.capture_spoiled);

  mock_.capturing = nullptr;
  add.launch(stream, 2, x, x, x, 512);
  EXPECT_GT(mock_.launch_count, 3);
  mock_.launch_count = 0;
  add.launch(stream, 2, x, x, x, 512);
  EXPECT_EQ(mock_.launch_count, 1);
}

}  // namespace
}  // namespace tw::runtime
