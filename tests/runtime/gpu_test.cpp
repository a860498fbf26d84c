// What only a real driver can show. tests/driver checks the same calls against a mock.
#include <gmock/gmock.h>

#include <thread>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/gpu/driver.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "tilewright/plan.hpp"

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
  test::Sandbox sandbox;
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, i32, {256});
  // The first launch here compiles and loads in the middle of the capture.
  const Graph graph(stream, [&] {
    increment().launch(stream, 1, x, 1);
    increment().launch(stream, 1, x, 10);
  });
  sandbox.restart();
  EXPECT_THAT(x.to_vector<int>(), Each(0));
  graph.launch(stream);
  graph.launch(stream);
  EXPECT_THAT(x.to_vector<int>(), Each(22));
}

TEST_F(Gpu, AKernelMayBeDroppedWhileItRuns) {
  test::Sandbox sandbox;
  const Stream stream = Stream::create(Device::cuda());
  const Tensor x = Tensor::zeros(stream, i32, {1});
  Module::parse("__global__ void k(int* x) { for (int i = 0; i < 20000; i++) atomic_xchg(x, i); }")
      .kernel()
      .launch(stream, 1, x);
  sandbox.restart();
  EXPECT_THAT(x.to_vector<int>(), Each(19999));
}

TEST_F(Gpu, IntIndicesReachMoreElementsThanAnIntCounts) {
  constexpr std::int64_t kSize = 3'300'000'001;
  constexpr int kBlock = 2048;
  const Device gpu = Device::cuda();
  std::optional<Tensor> memory;
  try {
    memory = Tensor::zeros(gpu, f16, {kSize + kBlock});
  } catch (const BackendError& error) {
    GTEST_SKIP() << "this needs 6.6 GB of the GPU's memory: " << error.what();
  }
  const auto part = [&](std::int64_t first, std::int64_t size) {
    return TensorView(gpu, static_cast<std::uint16_t*>(memory->data()) + first, f16, {size});
  };
  const Module add = Module::parse(R"(__global__ void add(half* z, half* x, float y, long n) {
    int i[BLOCK] = get_program_id(0) * BLOCK + 0 ... BLOCK;
    bool live[BLOCK] = i < n;
    *?(live)(z + i) = *?(live)(x + i) + y;
  })",
                                   {{"BLOCK", kBlock}});
  const TensorView x = part(0, kSize);
  add.kernel().launch(gpu, cdiv(kSize, kBlock), x, x, 1.0, kSize);
  add.kernel({}, {.checked = true}).launch(gpu, cdiv(kSize, kBlock), x, x, 2.0, kSize);

  // The host looks, so that no other kernel's indices are trusted.
  constexpr std::int64_t kPiece = 1 << 26;
  constexpr std::uint16_t kThree = 0x4200;
  const std::vector<std::uint16_t> threes(kPiece, kThree);
  std::vector<std::uint16_t> piece(kPiece);
  for (std::int64_t first = 0; first < kSize; first += kPiece) {
    const std::int64_t size = std::min(kPiece, kSize - first);
    part(first, size).read(gpu, piece.data(), 2 * size);
    ASSERT_TRUE(std::equal(piece.begin(), piece.begin() + size, threes.begin())) << "from element " << first;
  }
  piece.resize(kBlock);
  part(kSize, kBlock).read(gpu, piece.data(), 2 * piece.size());
  EXPECT_THAT(piece, Each(0));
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
