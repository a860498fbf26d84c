// What only a real driver can show. tests/driver checks the same calls against a mock.
#include <gmock/gmock.h>

#include <thread>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/gpu/graph.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/program.hpp"

namespace tw::runtime {
namespace {

using testing::Each;
using testing::HasSubstr;

class Gpu : public testing::Test {
 protected:
  void SetUp() override { TW_SKIP_IF(test::why_absent("cuda")); }

  static Kernel increment() {
    return Module::parse("__global__ void k(int* x, int by) { *(x + 0 ... 256) += by; }").kernel();
  }

  test::Sandbox sandbox_;
};

TEST_F(Gpu, RunsOnTheCallersStreamAndLeavesNoContextCurrent) {
  const Device gpu = Device::cuda();
  constexpr unsigned kNonBlocking = 1;
  cu::Handle native = nullptr;
  const cu::ContextScope scope(cu::driver(), cu::primary_context(0));
  cu::check(cu::driver().create_stream(&native, kNonBlocking), "creating a stream");
  std::thread([&] {
    const Stream stream(gpu, native);
    const Tensor x = Tensor::zeros(stream, i32, {256});
    for (int i = 0; i < 100; ++i) increment().launch(stream, 1, x, i);
    std::vector<int> sums(256);
    x.read(stream, sums.data(), sums.size() * sizeof(int));
    EXPECT_THAT(sums, Each(4950));
    cu::Handle current = &current;
    cu::driver().current_context(&current);
    EXPECT_EQ(current, nullptr);
  }).join();
  cu::check(cu::driver().destroy_stream(native), "destroying a stream");
}

TEST_F(Gpu, AGraphReplaysLaunchesAfterTheirKernelIsDropped) {
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, i32, {256});
  // The first launch here compiles and loads in the middle of the capture.
  const Graph graph(stream, [&] {
    increment().launch(stream, 1, x, 1);
    increment().launch(stream, 1, x, 10);
  });
  forget_unused_programs();
  EXPECT_THAT(x.to_vector<int>(), Each(0));
  graph.launch();
  graph.launch();
  EXPECT_THAT(x.to_vector<int>(), Each(22));
}

TEST_F(Gpu, AKernelMayBeDroppedWhileItRuns) {
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, i32, {1});
  Module::parse("__global__ void k(int* x) { for (int i = 0; i < 20000; i++) atomic_xchg(x, i); }")
      .kernel()
      .launch(stream, 1, x);
  forget_unused_programs();
  EXPECT_THAT(x.to_vector<int>(), Each(19999));
}

TEST(Nvrtc, MakesACubinAndReportsItsResources) {
  TW_SKIP_IF(test::why_no_nvrtc());
  const std::string source = R"(extern "C" __global__ void k(float* x) { x[0] = x[1] * x[2] + x[3]; })";
  const NvrtcOutput fused = compile_cuda(source, 90, true);
  EXPECT_TRUE(fused.cubin.starts_with("\177ELF"));
  EXPECT_THAT(fused.ptx, testing::AllOf(HasSubstr(".target sm_90a"), HasSubstr("fma.rn.f32")));
  EXPECT_GT(parse_resources(fused.log).registers, 0);
  EXPECT_THAT(compile_cuda(source, 80, false).ptx, testing::Not(HasSubstr("fma")));
  EXPECT_THAT(test::error_of([] { compile_cuda("mispelt x;", 80, true); }), HasSubstr("mispelt"));
}

TEST(Nvrtc, TheReportOfPtxasIsRead) {
  const Resources used = parse_resources(
      "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized\n"
      "ptxas         .     16 bytes stack frame, 12 bytes spill stores, 20 bytes spill loads\n"
      "ptxas info    : Used 168 registers, used 1 barriers\n");
  EXPECT_THAT(used, testing::FieldsAre(168, 16, 12, 20, HasSubstr("C7510")));
}

}  // namespace
}  // namespace tw::runtime
