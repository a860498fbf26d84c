// Device asserts and prints.
#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "support/report.hpp"
#include "tilewright/plan.hpp"
#include "tilewright/prints.hpp"

namespace tw::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

constexpr const char* kChecked = R"(__global__ void k(int* x, int limit) {
  auto i = get_program_id(0) * 200 + reshape(0 ... 200, 4, 50);
  assert(i < limit, "past \"the\" " "end");
  x[i] = 1;
})";

class Messages : public OnEachDevice {
 protected:
  Messages() : previous_(set_print_handler([this](std::string_view line) { lines_.emplace_back(line); })) {}
  ~Messages() override { set_print_handler(previous_); }

  std::vector<std::string> lines_;

 private:
  PrintHandler previous_;
};
TW_ON_EACH_DEVICE(Messages);

TEST_P(Messages, OfAssertsInARowTheFirstThatFailsIsReported) {
  const char* source = R"(__global__ void k(int* x, int a, int b, int c) {
    auto i = 0 ... 256;
    assert(i != a, "first");
    assert(i != b, "second");
    assert(i != c, "third");
    x[i] = 1;
  })";
  std::vector<int> x(256);
  const auto failure = [&](int a, int b, int c) { return error_of([&] { run(device(), source, 1, {x, a, b, c}); }); };
  EXPECT_THAT(failure(200, 3, 2), HasSubstr("(200): first"));
  EXPECT_THAT(failure(-1, 130, 2), HasSubstr("(130): second"));
  EXPECT_THAT(failure(-1, -1, 255), HasSubstr("(255): third"));
  EXPECT_THAT(x, Each(0));
  run(device(), source, 1, {x, -1, -1, -1});
  EXPECT_THAT(x, Each(1));
}

TEST_P(Messages, AFailedAssertNamesItsPlaceAndTheDeviceLivesOn) {
  std::vector<int> x(600);
  EXPECT_THAT(error_of([&] {
                run(device(), kChecked, 3, {x, 457});
              }),
              AllOf(HasSubstr("kernel.tc:3:3: error: assertion failed in program (2, 0, 0) of 'k' at element (1, 7): "
                              "past \"the\" end\n"),
                    HasSubstr("assert(i < limit")));
  EXPECT_THAT(error_of([&] { run(device(), kChecked, 3, {x, 0}); }), HasSubstr("(the first of 3 failures)"));
  run(device(), kChecked, 3, {x, 600});
  EXPECT_THAT(x, Each(1));
}

TEST_P(Messages, ActOnlyWhereTheirCodeRuns) {
  const char* source = R"(
    __device__ auto inverse(auto v) { assert(v != 0); print("v", v); return 6 / v; }
    __global__ void k(int* x, int n) {
      auto v = x[0 ... 3];
      x[0 ... 3] = v > 0 ? inverse(v) : 0;
      for (int i = 0; i < n; ++i) if (i == 2) assert(false);
    })";
  std::vector<int> x = {2, 0, 3};
  run(device(), source, 1, {x, 2});
  EXPECT_THAT(x, ElementsAre(3, 0, 2));
  EXPECT_THAT(lines_, ElementsAre("pid (0, 0, 0) idx (0) v: 2", "pid (0, 0, 0) idx (2) v: 3"));
  EXPECT_THAT(error_of([&] { run(device(), source, 1, {x, 3}); }), HasSubstr("program (0, 0, 0) of 'k'\n"));
  EXPECT_EQ(lines_.size(), 4U) << "a failure loses no print";
}

TEST_P(Messages, PrintsShowEveryType) {
  run(device(), R"(__global__ void k(int one) {
    print("100% {plain}");
    print("numbers: ", (char)-one, one * 2.5f, (half)one / 4, -(unsigned long)one, one * 0.1);
    print_hex("", (short)-one, one * 1.f, (int*)0 + one);
    print("tile", reshape(0 ... 2, 2, 1) * 10, 0 ... 2 + one);
  })",
      1, {1});
  EXPECT_THAT(lines_, ElementsAre("pid (0, 0, 0) 100% {plain}",
                                  "pid (0, 0, 0) numbers: -1, 2.5, 0.25, 18446744073709551615, 0.1",
                                  "pid (0, 0, 0): 0xffff, 0x3f800000, 0x0000000000000004",
                                  "pid (0, 0, 0) idx (0, 0) tile: 0, 1", "pid (0, 0, 0) idx (0, 1) tile: 0, 2",
                                  "pid (0, 0, 0) idx (1, 0) tile: 10, 1", "pid (0, 0, 0) idx (1, 1) tile: 10, 2"));
}

TEST_P(Messages, AFullBufferSaysSoAndEmpties) {
  // A record takes 4 + 16 x 1024 words, so 31 fit.
  const char* source = R"(#define FIVE v, v, v, v, v
    __global__ void k() { auto v = 0 ... 1024; print("", FIVE, FIVE, FIVE); })";
  run(device(), source, 40, {});
  ASSERT_EQ(lines_.size(), 31U * 1024 + 1);
  EXPECT_THAT(lines_.back(), HasSubstr("9 more prints were dropped"));
  lines_.clear();
  run(device(), R"(__global__ void k() { print("here"); })", {1, 2, 1}, {});
  EXPECT_THAT(lines_, UnorderedElementsAre("pid (0, 0, 0) here", "pid (0, 1, 0) here"));
}

TEST_P(Messages, ComeOnceFromAPipelinedLoop) {
  std::vector<std::uint16_t> ones(64 * 128, 0x3C00);
  std::vector<float> c(64 * 64);
  const char* source = R"(__global__ void k(float* c, half* a, int depth) {
    auto rows = (0 ... 64)[:, newaxis];
    float acc[64, 64] = 0;
    for (int k = 0; k < depth; k += 64) {
      print("k", k);
      assert(k < 64, "too deep");
      acc += a[rows * 128 + k + 0 ... 64] @ a[(k + rows) * 64 + 0 ... 64];
    }
    c[rows * 64 + 0 ... 64] = acc;
  })";
  EXPECT_THAT(error_of([&] { run(device(), source, 1, {c, ones, 128}); }), HasSubstr("of 'k': too deep\n"));
  EXPECT_THAT(lines_, ElementsAre("pid (0, 0, 0) k: 0", "pid (0, 0, 0) k: 64"));
}

TEST(Warnings, GoToStandardErrorWhileThereIsNoHandler) {
  const WarningHandler before = set_warning_handler(nullptr);
  testing::internal::CaptureStderr();
  warn("100% slow");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "tilewright: warning: 100% slow\n");
  set_warning_handler(before);
}

TEST(MessagesFromTheCache, NameThePlaceInTodaysSource) {
  const Sandbox sandbox;
  std::vector<int> x(200);
  EXPECT_THAT(error_of([&] { run(Device::cpu(), kChecked, 1, {x, 0}); }), HasSubstr("kernel.tc:3:3"));
  const std::int64_t hits = sandbox.disk_hits();
  EXPECT_THAT(error_of([&] {
                run(Device::cpu(), std::string("\n") + kChecked, 1, {x, 0});
              }),
              HasSubstr("kernel.tc:4:3"));
  EXPECT_EQ(sandbox.disk_hits(), hits + 1);
}

TEST(MessagesOnAGpu, ComeFromEachReplayOfAGraphToItsOwnStream) {
  TW_SKIP_IF(why_absent("cuda"));
  const Stream stream = Stream::create(Device::cuda());
  const Stream other = Stream::create(Device::cuda());
  const Tensor x = Tensor::empty(Device::cuda(), i32, {200});
  const Graph graph(stream, [&] { Module::parse(kChecked).kernel().launch(stream, {1}, x, 7); });
  EXPECT_NO_THROW(stream.synchronize());
  for (int replay = 0; replay < 2; ++replay) {
    graph.launch(stream);
    EXPECT_NO_THROW(other.synchronize());
    EXPECT_THAT(error_of([&] { stream.synchronize(); }), HasSubstr("at element (0, 7)"));
  }
  graph.launch(stream);
  EXPECT_THROW(Device::cuda().synchronize(), KernelError);
  EXPECT_NO_THROW(Device::cuda().synchronize());
}

}  // namespace
}  // namespace tw::test
