// Failed asserts whose host never waits through the library.
#include <gmock/gmock.h>

#include <cstring>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "passes/messages.hpp"
#include "tilewright/plan.hpp"

namespace tw::runtime {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

class UnheardFailure : public MockDriver {
 protected:
  void SetUp() override { TW_SKIP_IF(test::why_no_nvrtc()); }

  /// The mock runs no kernel, so this writes what one would.
  void launch_and_fail(const Stream& stream) {
    using namespace passes::message_log;
    mock_.parameter_bytes = {4, 8, 8};
    Module::parse(R"(__global__ void k(int n) { assert(n > 0, "no work"); })").kernel().launch(stream, {1}, 0);
    mock_.parameter_bytes = {};
    const std::vector<std::string>& parameters = mock_.launches.back().parameters;
    Bits* log = nullptr;
    std::memcpy(static_cast<void*>(&log), parameters[1].data(), sizeof(Bits));
    log[kFailures] = 1;
    std::memcpy(log + kFirstFailure + kSite, parameters[2].data(), sizeof(Bits));
  }

  static void launch_another(const Stream& stream) {
    Module::parse("__global__ void other() {}").kernel().launch(stream, {1});
  }
};

TEST_F(UnheardFailure, IsThrownOnceByTheNextLaunchOnItsStream) {
  const Stream stream = Stream::create(Device::cuda(0));
  launch_and_fail(stream);
  EXPECT_THAT(error_of([&] { launch_another(stream); }), HasSubstr("no work"));
  EXPECT_EQ(mock_.launch_count, 1);
  launch_another(stream);
  EXPECT_EQ(mock_.launch_count, 2);
}

TEST_F(UnheardFailure, IsOneWarningOnAnotherStreamOrInACaptureAndStaysAnError) {
  const Stream stream = Stream::create(Device::cuda(0));
  launch_and_fail(stream);
  launch_another(Stream::create(Device::cuda(0)));
  const Graph graph(stream, [&] { launch_another(stream); });
  EXPECT_FALSE(mock_.capture_spoiled);
  EXPECT_THAT(sandbox_.warnings, ElementsAre(HasSubstr("no work")));
  EXPECT_THAT(error_of([&] { stream.synchronize(); }), HasSubstr("no work"));
}

TEST_F(UnheardFailure, IsPrintedAtExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto fail_and_exit = [&] {
    launch_and_fail(Device::cuda(0));
    std::exit(0);
  };
  EXPECT_EXIT(fail_and_exit(), testing::ExitedWithCode(0), "assertion failed .* no work");
}

}  // namespace
}  // namespace tw::runtime
