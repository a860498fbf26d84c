// Runs Tile-C on any device:
//
//   class Add : public test::OnEachDevice {};
//   TW_ON_EACH_DEVICE(Add);
//   TEST_P(Add, Works) {
//     std::vector<float> x = {1, 2, 3, 4};
//     test::run(device(), "__global__ void k(float* x, int n) { *(x + 0 ... 4) += n; }", 1, {x, 10});
//     EXPECT_THAT(x, ElementsAre(11, 12, 13, 14));
//   }
#pragma once

#include <gtest/gtest.h>

#include "tilewright/kernel.hpp"

namespace tw::test {

/// "interp", "cpu", "sim:sm_80", "sim:sm_90" and "cuda", present or not.
std::vector<std::string> all_devices();

/// Why that device cannot run kernels here, or "".
std::string why_absent(const std::string& device);

/// Those of `all_devices` that can.
std::vector<std::string> present_devices();

/// Why nothing can be compiled for a GPU here, or "".
std::string why_no_nvrtc();

#define TW_SKIP_IF(reason) \
  if (const std::string why = (reason); !why.empty()) GTEST_SKIP() << why

/// A fixture whose parameter names a device. It skips, with the reason, where that is absent.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { TW_SKIP_IF(why_absent(GetParam())); }
  static Device device() { return Device::named(GetParam()); }
};

/// The device's name, as GoogleTest allows it in the name of a test.
std::string device_label(const testing::TestParamInfo<std::string>& info);

#define TW_ON_EACH_DEVICE(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::tw::test::all_devices()), ::tw::test::device_label)

/// An argument of `run`: a scalar, or a vector that is copied to the device before the launch and back after it.
struct HostArg {
  template <class T>
  requires std::is_arithmetic_v<T> || std::is_null_pointer_v<T> HostArg(T value) : scalar(value) {}

  /// The buffer takes the parameter's type, so `T` may be any of its size: std::uint16_t for the bits of f16.
  /// Where the parameter has no type, the buffer has that of `T`. The kernel gets a pointer `elements_in` elements into
  /// it.
  template <class T>
  HostArg(std::vector<T>& values, std::int64_t elements_in = 0)
      : data(values.data()),
        size(static_cast<std::int64_t>(values.size())),
        width(sizeof(T)),
        offset(elements_in),
        dtype(dtype_of<T>()) {}

  std::optional<Arg> scalar;
  void* data = nullptr;
  std::int64_t size = 0;
  int width = 0;
  std::int64_t offset = 0;
  std::optional<DType> dtype;
};

/// Launches, and waits. Each buffer starts on 256 bytes, and the test fails if the kernel writes just outside one.
/// With TILEWRIGHT_TEST_NVRTC set, as in CI, a kernel for a simulator must also compile with NVRTC, if that is present.
void run(Device device, const Kernel& kernel, const Grid& grid, const std::vector<HostArg>& args);

/// The same for the one kernel of `source`, whose file is called kernel.tc.
void run(Device device, const std::string& source, const Grid& grid, const std::vector<HostArg>& args,
         const KernelOptions& options = {});

}  // namespace tw::test
