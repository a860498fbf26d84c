#include <algorithm>
#include <atomic>
#include <thread>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "tilewright/prints.hpp"
#include "tuning/fixture.hpp"

namespace tw::tuning {
namespace {

using Step = TuningProgress::Step;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kTileC = R"(
__global__ void k(int* y, int* x, int* total, int n) {
  int i[BLOCK] = get_program_id(0) * BLOCK + 0 ... BLOCK;
  bool live[BLOCK] = i < n;
  int value[BLOCK] = live ? *(x + i) : 0;
  *?(live)(y + i) = value + 1;
  if (total) atomic_add(total, value[+]);
})";

constexpr const char* kTriton = R"(
import triton
import triton.language as tl

@triton.autotune([triton.Config({"BLOCK": b}) for b in (16, 32, 64)], ["n", "absent"], None, ["cleared"], restore_value=["x"])
@triton.jit
def k(x, total, cleared, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK > 16)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(x + i, i < n, 0)
    tl.store(x + i, value + 1, i < n)
    tl.atomic_add(total, tl.sum(value))
    tl.atomic_add(cleared, tl.sum(value))
)";

const GridFunction kGrid = [](const Call& call, const Config& config) {
  return cdiv(call.integer("n"), config.at("BLOCK").integer());
};

Kernel tile_c(TuningOptions tuning = {}, const char* source = kTileC) {
  return Module::parse(source).kernel(
      {}, {.configs = {{{{"BLOCK", 32}}}, {{{"BLOCK", 64}}, 2}}, .tuning = std::move(tuning)});
}

Tensor repeated(Device device, int value, int size = 1) { return Tensor::from(device, std::vector<int>(size, value)); }

class Tuned : public test::OnEachDevice {
 protected:
  static std::size_t if_timed(std::size_t count) {
    return device().kind() == Device::Kind::Cpu || device().kind() == Device::Kind::Cuda ? count : 0;
  }
  TuningSandbox sandbox_;
};
TW_ON_EACH_DEVICE(Tuned);

TEST_P(Tuned, TheFirstCallOfAnInPlaceAndAtomicKernelIsRight) {
  const Tensor x = repeated(device(), 2, 100), total = repeated(device(), 7);
  const Call call = tile_c().bind({{"y", x}, {"x", x}, {"total", total}, {"n", 100}});
  call.launch(device(), kGrid);
  EXPECT_THAT(x.to_vector<int>(), Each(3));
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(207));
  call.launch(device(), kGrid);
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(507));
  EXPECT_EQ(sandbox_.candidates(Step::Timed).size(), if_timed(2));
}

TEST_P(Tuned, TritonsDecoratorIsObeyed) {
  const Tensor x = repeated(device(), 2, 100), total = repeated(device(), 7), cleared = repeated(device(), 7);
  Call call = Module::parse(kTriton, {}, "k.py").kernel().bind({{"x", x}, {"total", total}, {"cleared", cleared}});
  call.set("n", 100).launch(device(), kGrid);
  EXPECT_THAT(x.to_vector<int>(), Each(3));
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(207));
  EXPECT_THAT(cleared.to_vector<int>(), ElementsAre(200));
  for (const int n : {100, 99, 100}) call.set("n", n).launch(device(), kGrid);
  if (if_timed(1) == 0) return;
  EXPECT_THAT(sandbox_.keys, ElementsAre("n=100 x:i32 total:i32 cleared:i32", "n=99 x:i32 total:i32 cleared:i32"));
  EXPECT_THAT(sandbox_.candidates(Step::Skipped), ElementsAre("BLOCK=16", "BLOCK=16"));
}

TEST_P(Tuned, AConfigurationThatDoesNotFitIsSkipped) {
  if (device().compute_capability() == 0) GTEST_SKIP() << "only a GPU has a limit";
  const auto tile = [](int side) { return Config{{{"TM", 64}, {"TN", 64}, {"TK", side}}}; };
  const Kernel kernel = Module::parse(R"(
    __global__ void k(float* c, half* a) {
      half left[TM, TK] = *(a + (0 ... TM)[:, newaxis] * TK + (0 ... TK)[newaxis, :]);
      half right[TK, TN] = *(a + (0 ... TK)[:, newaxis] * TN + (0 ... TN)[newaxis, :]);
      *(c + (0 ... TM)[:, newaxis] * TN + (0 ... TN)[newaxis, :]) = left @ right;
    })")
                            .kernel({}, {.configs = {tile(2048), tile(16)}});
  const Tensor c = Tensor::zeros(device(), f32, {64, 64});
  const Tensor a = Tensor::filled(device(), f16, {64, 2048}, Distribution::sequential(1, 0));
  kernel.launch(device(), 1, c, a);
  EXPECT_THAT(c.to_vector<float>(), Each(16));
  try {
    kernel.bind({{"c", c}, {"a", a}}).pin(0).launch(device(), 1);
    ADD_FAILURE() << "it fits";
  } catch (const OutOfResources& error) {
    EXPECT_EQ(error.resource(), "shared memory");
    EXPECT_GT(error.required(), error.limit());
  }
  EXPECT_EQ(kernel.precompile(device()).bind({{"c", c}, {"a", a}}).prepare(device()), tile(16));
}

class TunedOnCpu : public testing::Test {
 protected:
  TuningSandbox sandbox_;
  const Device cpu_ = Device::cpu();
  const Tensor x_ = repeated(cpu_, 2, 200);
  const Tensor y_ = repeated(cpu_, 0, 200);
};

TEST_F(TunedOnCpu, WithoutAKeySizesCountByTheirMagnitude) {
  Call call = tile_c().bind({{"y", y_}, {"x", x_}, {"total", nullptr}});
  for (const int n : {0, 65, 128, 129, 100}) call.set("n", n).launch(cpu_, kGrid);
  EXPECT_THAT(sandbox_.keys, ElementsAre("n<=2^7 y:i32 x:i32", "n<=2^8 y:i32 x:i32"));
  EXPECT_THAT(test::error_of([] { tile_c({.key = {{"m"}}}); }), HasSubstr("no parameter 'm'"));
}

TEST_F(TunedOnCpu, AnEmptyLaunchDecidesNothing) {
  Call call = tile_c({.key = std::vector<std::string>()}).bind({{"y", y_}, {"x", x_}, {"total", nullptr}});
  call.set("n", 0).launch(cpu_, kGrid);
  EXPECT_THAT(sandbox_.keys, IsEmpty());
  for (const int n : {200, 3}) call.set("n", n).launch(cpu_, kGrid);
  EXPECT_THAT(sandbox_.keys, ElementsAre("y:i32 x:i32"));
}

TEST_F(TunedOnCpu, ARawPointerThatIsOnlyReadIsNoHindrance) {
  tile_c().bind({{"y", x_}, {"x", x_.data()}, {"total", nullptr}, {"n", 200}}).launch(cpu_, kGrid);
  EXPECT_THAT(x_.to_vector<int>(), Each(3));
  EXPECT_EQ(sandbox_.keys.size(), 1U);
}

TEST_F(TunedOnCpu, AnotherThreadsLaunchesAreNotUndone) {
  const Kernel kernel = tile_c({.key = {{"n"}}}, "__global__ void k(int* total, int n) { atomic_add(total, 1); }");
  kernel.launch(cpu_, 1, y_, 0);
  std::atomic<int> launches = 1;
  {
    const std::jthread other([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); ++launches) kernel.launch(cpu_, 1, y_, 0);
    });
    while (launches < 2) std::this_thread::yield();
    for (int n = 1; n < 6; ++n, ++launches) kernel.launch(cpu_, 1, y_, n);
  }
  EXPECT_EQ(y_.to_vector<int>()[0], launches);
  EXPECT_EQ(sandbox_.keys.size(), 6U);
}

TEST_F(TunedOnCpu, ResultsOutliveLineEndsAndAByteOrderMark) {
  for (const char* source :
       {"\xEF\xBB\xBF__global__ void k(int* x) {\r\n*x = 1;\n}", "__global__ void k(int* x) {\n*x = 1;\n}",
        "__global__ void k(int* x) {\r\n*x = 1;\r\n}"}) {
    tile_c({}, source).launch(cpu_, 1, y_);
  }
  EXPECT_EQ(sandbox_.keys.size(), 1U);
}

TEST_F(TunedOnCpu, WithoutSavingOnlyWhatIsListedIsRestored) {
  TuningSandbox::change([](TuningSettings& settings) { settings.save_buffers = false; });
  const Tensor total = repeated(cpu_, 0);
  tile_c({.restore_value = {"y"}}).bind({{"y", x_}, {"x", x_}, {"total", total}, {"n", 200}}).launch(cpu_, kGrid);
  EXPECT_THAT(x_.to_vector<int>(), Each(3));
  EXPECT_GT(total.to_vector<int>()[0], 2 * 400);
}

TEST_F(TunedOnCpu, AGridThatWasComputedAfterPreparingStaysRight) {
  const Call call = tile_c().bind({{"y", y_}, {"x", x_}, {"total", nullptr}, {"n", 200}});
  call.launch(cpu_, kGrid(call, call.prepare(cpu_)));
  EXPECT_THAT(y_.to_vector<int>(), Each(3));
  EXPECT_THAT(sandbox_.keys, IsEmpty());
  const Config& winner = call.prepare(cpu_, kGrid);
  EXPECT_EQ(sandbox_.keys.size(), 1U);
  EXPECT_EQ(call.prepare(cpu_), winner);
}

TEST_F(TunedOnCpu, APrecompiledKernelNeverTunesButTakesWhatIsRemembered) {
  const Kernel kernel = Module::parse(R"(
import triton
import triton.language as tl

@triton.autotune([triton.Config({"STEPS": s}) for s in (3000000, 1)], ["n", "WIDE"])
@triton.jit
def k(x, n, WIDE: tl.constexpr, STEPS: tl.constexpr):
    for i in range(STEPS):
        tl.atomic_add(x, 1)
)",
                                      {}, "k.py")
                            .kernel();
  const auto steps_of_precompiled = [&] {
    const Kernel frozen =
        kernel.with_constants({{"WIDE", true}}).precompile(cpu_, {{.name = "x", .dtype = i32, .is_pointer = true}});
    return frozen.bind({{"x", y_}, {"n", 5}}).prepare(cpu_, [](const Call&, const Config&) { return 1; }).at("STEPS");
  };
  EXPECT_EQ(steps_of_precompiled(), Constant(3000000));
  EXPECT_THAT(sandbox_.keys, IsEmpty());
  kernel.launch(cpu_, 1, y_, 5, true);
  EXPECT_EQ(steps_of_precompiled(), Constant(1));
}

TEST_F(TunedOnCpu, OnlyTheRealLaunchPrints) {
  int lines = 0;
  const PrintHandler before = set_print_handler([&](std::string_view) { ++lines; });
  tile_c({}, R"(__global__ void k(int n) { print("n", n); })").launch(cpu_, 1, 5);
  set_print_handler(before);
  EXPECT_EQ(sandbox_.keys.size(), 1U);
  EXPECT_EQ(lines, 1);
}

}  // namespace
}  // namespace tw::tuning
