// An exported launcher repeats in C what the runtime does with a launch plan. The driver must not tell them apart.
#include <gmock/gmock.h>

#include <set>

#include "driver/fixture.hpp"
#include "helpers/devices.hpp"
#include "helpers/exported.hpp"
#include "tilewright/plan.hpp"

namespace tw::runtime {
namespace {

using testing::HasSubstr;

class ExportedKernel : public MockDriver {
 protected:
  void SetUp() override { TW_SKIP_IF(test::why_no_nvrtc()); }

  static test::Exported exported(const std::string& words) { return {TOOL_PATH, words + " --target sm_90"}; }

  std::string file(const std::string& text) const {
    write_file(sandbox_.folder / "k.tc", text);
    return sandbox_.folder / "k.tc";
  }

  /// Returns what was launched. The runtime remembers tensor maps, so each call needs addresses of its own.
  template <class... Args>
  std::vector<mock::LaunchRecord> expect_alike(const test::Exported& launcher, const Kernel& kernel, const Grid& grid,
                                               Args... args) {
    mock_.parameter_bytes = {sizeof args..., sizeof(GridParams)};
    kernel.launch({Device::cuda(), &stream_}, grid, args...);
    const auto launches = std::exchange(mock_.launches, {});
    maps_ = std::exchange(mock_.maps, {});
    EXPECT_EQ(launcher.launch(&stream_, grid.x, grid.y, grid.z, args...), "");
    EXPECT_TRUE(std::exchange(mock_.launches, {}) == launches);
    EXPECT_TRUE(std::exchange(mock_.maps, {}) == maps_);
    return launches;
  }

  /// Each is far from all the others.
  static void* address(int skew = 0) {
    static std::uintptr_t last = 0;
    return reinterpret_cast<void*>((last += std::uintptr_t{1} << 32) + skew);
  }

  cu::ContextScope context_{cu::driver(), cu::primary_context(0)};
  char stream_ = 0;
  std::vector<mock::MapRecord> maps_;
};

TEST_F(ExportedKernel, APersistentProductGetsTheSameTensorMapsAndGrid) {
  const Kernel kernel =
      Module::load("examples/matmul.tc", {{"TYPE", bf16}, {"OUT", bf16}, {"TM", 128}, {"TN", 256}, {"TK", 64}})
          .kernel({}, {.max_multiprocessors = 7});
  const test::Exported launcher = exported(
      "examples/matmul.tc TYPE=bf16 OUT=bf16 -D TM=128 -D TN=256 -D TK=64 --max-multiprocessors 7 'c=bf16[8]' "
      "'a=bf16[8]' 'b=bf16[8]' M=4096 N=4096 K=4096 a_m=4096 a_k=1 b_k=4096 b_n=1");
  for (const int programs : {1, 2, 100, 101}) {
    const auto launches =
        expect_alike(launcher, kernel, programs, address(), address(16), address(), 4096, 2048, 1024, 1040, 1, 2048, 1);
    EXPECT_GE(maps_.size(), 2U);
    EXPECT_LE(launches.at(0).grid[0], 14U);
  }
  EXPECT_THAT(
      launcher.launch(&stream_, 1, 1, 1, address(), address(2), address(), 64, 64, 64, 64, 1, 64, 1),
      HasSubstr(
          "1: argument 'a' of matmul fits no specialization: the most general needs it to be aligned to 16 bytes"));
}

TEST_F(ExportedKernel, TheArithmeticOfATensorMapIsTheSame) {
  const std::string path =
      file(R"(__global__ void k(float* c, half* a __aligned(16), half* b __aligned(16), int p, int q) {
    int rows = abs(p / q) + max(p % q, -q) + (p >> q) + (int)((unsigned)p >> 28) + (p < q ? 3 : ~q & 7) + (int8)(p << 3);
    int i[64] = 0 ... 64;
    float sum[64, 64] = 0;
    for (int k = 0; k < 512; k += 64) {
      half left[64, 64] = *?(i[:, newaxis] < rows)(a + i[:, newaxis] * 512 + k + i[newaxis, :]);
      sum += left @ *(b + (k + i[:, newaxis]) * 64 + i[newaxis, :]);
    }
    *(c + i[:, newaxis] * 64 + i[newaxis, :]) = sum;
  })");
  const Kernel kernel = Module::load(path).kernel().precompile(Device::cuda());
  const test::Exported launcher = exported(path);
  std::set<std::uint64_t> heights;
  for (const int p : {0, 9, -9, 1000, INT32_MIN}) {
    for (const int q : {0, -1, 4, 40}) {
      expect_alike(launcher, kernel, 1, address(), address(), address(), p, q);
      for (const mock::MapRecord& map : maps_) heights.insert(map.extents.at(1));
    }
  }
  EXPECT_GT(heights.size(), 8U);
}

TEST_F(ExportedKernel, ATallGridOfClustersIsSlicedAlike) {
  const std::string path = file("__global__ void k(int* x) { auto i = 0 ... 50257; x[i] -= x[i][max]; }");
  const auto launcher = exported(path);
  const Kernel kernel = Module::load(path).kernel().precompile(Device::cuda());
  EXPECT_EQ(expect_alike(launcher, kernel, {3, 2, 70000}, address()).size(), 2U);
  const auto launches = expect_alike(launcher, kernel, {3, 20000, 2}, address());
  ASSERT_EQ(launches.size(), 4U);
  EXPECT_EQ(launches[0].cluster, 4U);
}

TEST_F(ExportedKernel, IsLoadedOnceForEachContextAndSaysWhatIsWrong) {
  const test::Exported launcher = exported(file("__global__ void k(int* x) { *x = 1; }"));
  const auto launch_in = [&](cu::Handle context) {
    const cu::ContextScope scope(cu::driver(), context);
    return launcher.launch(&stream_, 1, 1, 1, address());
  };
  mock_.load_result = 222;
  EXPECT_THAT(launch_in(cu::primary_context(0)), HasSubstr("2: CUDA failed while loading"));
  mock_.load_result = 0;
  const Graph graph({Device::cuda(), &stream_}, [&] {
    for (const int gpu : {0, 1, 0, 1}) EXPECT_EQ(launch_in(cu::primary_context(gpu)), "");
  });
  EXPECT_FALSE(mock_.capture_spoiled);
  EXPECT_THAT(launch_in(cu::primary_context(2)), HasSubstr("export it with --target sm_75"));
  EXPECT_THAT(launch_in(nullptr), HasSubstr("no CUDA context"));
  EXPECT_EQ(mock_.loaded_modules, 2);
  launcher.unload();
  EXPECT_EQ(mock_.loaded_modules, 0);
}

}  // namespace
}  // namespace tw::runtime
