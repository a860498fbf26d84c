#include "tilewright/cuda_module.hpp"

#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "support/files.hpp"

namespace tw::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kSource = R"(
__device__ float total;
template <class T, int N> struct Pair { T first[N]; };

extern "C" __global__ void add_up(const float* __restrict__ x, unsigned char n) {
  extern __shared__ float staged[];
  staged[20000 + threadIdx.x] = threadIdx.x < n ? x[threadIdx.x] : 0;
  atomicAdd(&total, staged[20000 + threadIdx.x]);
}
namespace results {
template <class T> __global__ void fetch(T* out, T scale) { *out = total * scale * FACTOR; }
__global__ void untyped(void* a, const Pair<int, 2>* b, float** c) {}
}
__global__ void by_value(Pair<int, 2> pair) {}
__global__ void nothing() {})";

class Cuda : public testing::Test {
 protected:
  void SetUp() override { TW_SKIP_IF(why_no_nvrtc()); }

  static const CudaModule& module() {
    static const CudaModule kModule(kSource,
                                    {.options = {"-DFACTOR=10"}, .exports = {"add_up", "results::fetch<double>"}});
    return kModule;
  }
};

TEST_F(Cuda, TheCompilerGivesTheSignatures) {
  EXPECT_THAT(module().kernel("add_up").parameters(),
              ElementsAre(FieldsAre("float const*", true, true, f32), FieldsAre("unsigned char", false, false, u8)));
  EXPECT_THAT(module().kernel("results::untyped").parameters(),
              ElementsAre(FieldsAre("void*", true, false, std::nullopt),
                          FieldsAre("Pair<int, 2> const*", true, true, std::nullopt),
                          FieldsAre("float**", true, false, std::nullopt)));
  EXPECT_TRUE(module().kernel("nothing").parameters().empty());
}

TEST_F(Cuda, ArgumentsAreChecked) {
  const Device host = Device::named("interp");
  const Tensor x = Tensor::zeros(host, f32, {4});
  const auto error = [&](const CudaLaunch& size, const auto&... args) {
    return error_of([&] { module().kernel("add_up").launch(host, size, args...); });
  };
  EXPECT_THAT(error({1, 32}, Tensor::zeros(host, i32, {4}), 4), HasSubstr("'#1' of add_up"));
  EXPECT_THAT(error({1, 32}, x, 256), HasSubstr("256 does not fit u8"));
  EXPECT_THAT(error({1, 32}, x), HasSubstr("is missing"));
  EXPECT_THAT(error({1, 32}, x, 1, 2), HasSubstr("takes 2 arguments, not 3"));
  EXPECT_THAT(error({1, {32, 33}}, x, 4), HasSubstr("the block 32 x 33 x 1"));
  EXPECT_THAT(error({{1, 70000}, 32}, x, 4), HasSubstr("the grid 1 x 70000 x 1"));
  EXPECT_THAT(error({1, 32}, x, 4), HasSubstr("only on a CUDA GPU"));
  EXPECT_THAT(error_of([&] {
                module().kernel("results::untyped").launch(host, {1, 1}, x, nullptr, 3);
              }),
              HasSubstr("'#3'"));
}

TEST_F(Cuda, MistakesAreNamed) {
  const auto lookup = [](const char* name) { return error_of([&] { module().kernel(name); }); };
  EXPECT_THAT(lookup("absent"), HasSubstr("has no such kernel"));
  EXPECT_THAT(lookup("total"), HasSubstr("kernel"));
  EXPECT_THAT(lookup("results::fetch<int>"), HasSubstr("'exports' must name it"));
  EXPECT_THAT(lookup("by_value"), HasSubstr("has the type Pair<int, 2>"));
  EXPECT_THAT(error_of([] { CudaModule("\xEF\xBB\xBF\r\n__global__ void k() { x; }", {.path = "my (own).cu"}); }),
              StartsWith("my (own).cu:2:1: error: identifier \"x\" is undefined"));
  EXPECT_THAT(error_of([] { CudaModule("", {.options = {"--bogus"}}); }), HasSubstr("--bogus"));
}

TEST_F(Cuda, ModulesAreCachedUnlessTheyIncludeTheUsersFiles) {
  const Sandbox sandbox;
  const TemporaryFolder folder;
  const std::int64_t before = runtime::current_context().compiles;
  for (const char* type : {"int", "short"}) {
    write_file(folder / "own.h", fmt::format("typedef {} Own;", type));
    const CudaModule own("#include <own.h>\n__global__ void k(Own) {}", {{"-I" + folder.path()}, {"k"}});
    EXPECT_EQ(own.kernel("k").parameters()[0].type, type);
    EXPECT_EQ(CudaModule("__global__ void k(long) {}", {.exports = {"k"}}).kernel("k").parameters()[0].dtype, i64);
  }
  EXPECT_EQ(runtime::current_context().compiles - before, 3);
}

TEST_F(Cuda, KernelsRunAndShareTheirModulesVariables) {
  TW_SKIP_IF(why_absent("cuda"));
  const Device gpu = Device::cuda();
  const Tensor x = Tensor::from(gpu, std::vector{1.F, 2.F, 3.F, 4.F});
  const Tensor out = Tensor::zeros(gpu, f64, {1});
  module().kernel("add_up").launch(gpu, {2, 32, 90'000}, x, 3);
  module().kernel("results::fetch<double>").launch(gpu, {1, 1}, out, 0.5);
  module().kernel("results::untyped").launch(gpu, {1, 1}, x, out, nullptr);
  EXPECT_THAT(out.to_vector<double>(), ElementsAre(60));
}

}  // namespace
}  // namespace tw::test
