// Many threads meet in each of the library's shared tables. docs/internals/testing.md says how to run these
// under TSan.
#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <thread>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/serving/bundles.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using testing::Each;
using testing::FloatNear;
using testing::HasSubstr;

constexpr int kThreads = 6;

class Sharing : public OnEachDevice {
 protected:
  /// The threads start together, each with its number and a stream of its own.
  void together(const std::function<void(int, const Stream&)>& work) {
    std::latch start(kThreads);
    std::vector<std::jthread> threads;
    for (int index = 0; index < kThreads; ++index) {
      threads.emplace_back([&, index] {
        const Context::Scope shared(sandbox_.context());
        const Stream stream = Stream::create(device());
        start.arrive_and_wait();
        EXPECT_EQ(error_of([&] { work(index, stream); }), "no error");
      });
    }
  }

  static Tensor full(const Stream& stream, const Dims& shape, float value) {
    const Tensor tensor = Tensor::empty(stream, f32, shape);
    const std::vector<float> values(tensor.size(), value);
    tensor.write(stream, values.data(), values.size() * sizeof(float));
    return tensor;
  }

  static void expect_all(const Stream& stream, const Tensor& tensor, float value) {
    stream.synchronize();
    EXPECT_THAT(tensor.to_vector<float>(), Each(FloatNear(value, 1e-4F)));
  }

  Sandbox sandbox_;
};
INSTANTIATE_TEST_SUITE_P(, Sharing, testing::Values("interp", "cpu", "cuda"), device_label);

TEST_P(Sharing, MapsAndReductions) {
  together([](int index, const Stream& stream) {
    const Tensor x = full(stream, {8, 32}, static_cast<float>(index));
    for (int round = 0; round < 4; ++round) {
      const bool doubles = (index + round) % 2 == 0;
      expect_all(stream, map(stream, doubles ? "x + x" : "x + 1", {{"x", x}}),
                 static_cast<float>(doubles ? 2 * index : index + 1));
      expect_all(stream, reduce(stream, Reduction::Sum, x, {.axes = {1}}), static_cast<float>(32 * index));
    }
  });
}

TEST_P(Sharing, RowsAndAttention) {
  together([](int index, const Stream& stream) {
    const Tensor x = full(stream, {1, 1, 16, 16}, static_cast<float>(index));
    const Tensor y = Tensor::empty(stream, f32, x.shape());
    for (int round = 0; round < 2; ++round) {
      softmax(stream, y, x);
      expect_all(stream, y, 1.0F / 16);
      attention(stream, y, x, x, x);
      expect_all(stream, y, static_cast<float>(index));
    }
  });
}

TEST_P(Sharing, ProductsAndOnePlan) {
  const Tensor ones = full(device(), {16, 16}, 1);
  const Tensor unused = Tensor::like(ones);
  const GemmPlan plan(device(), unused, ones, ones);
  together([&](int index, const Stream& stream) {
    const Tensor a = full(stream, {16, 16}, static_cast<float>(index));
    for (int round = 0; round < 4; ++round) {
      const Tensor d = Tensor::zeros(stream, f32, a.shape());
      if ((index + round) % 2 == 0) {
        gemm(stream, d, a, ones);
      } else {
        plan.launch(stream, d, a, ones);
      }
      expect_all(stream, d, static_cast<float>(16 * index));
    }
  });
}

TEST_P(Sharing, AKernelThatIsTunedForSeveralKeys) {
  const Kernel kernel =
      Module::parse("__global__ void k(float* x, int n) { for (int i = 0; i < 64; i += N) x[i + 0 ... N] += n; }")
          .kernel({}, {.configs = {{{{"N", 16}}}, {{{"N", 64}}}}, .tuning = {.key = {{"n"}}}});
  together([&](int index, const Stream& stream) {
    const Tensor x = Tensor::zeros(stream, f32, {64});
    for (int round = 0; round < 3; ++round) kernel.launch(stream, 1, x, (index + round) % 3);
    expect_all(stream, x, 3);
  });
}

TEST_P(Sharing, WarmUpsBundlesAndTheFreeze) {
  const auto setter = [](int value) {
    return Module::parse("__global__ void k(float* x) { *x = V; }", {{"V", value}}).kernel();
  };
  together([&](int index, const Stream& stream) {
    const Tensor x = Tensor::zeros(stream, f32, {1});
    warm_up([&] { setter(index % 3).launch(stream, 1, x); });
    expect_all(stream, x, 0);
    if (device().kind() == Device::Kind::Interpreter) return;
    const std::string path = sandbox_.folder / std::to_string(index);
    save_bundle(path);
    load_bundle(path);
  });
  const std::int64_t compiles = compile_count();
  together([&](int index, const Stream& stream) {
    if (index == 0) freeze();
    const Tensor x = Tensor::zeros(stream, f32, {1});
    setter(index % 3).launch(stream, 1, x);
    expect_all(stream, x, static_cast<float>(index % 3));
  });
  EXPECT_EQ(compile_count(), compiles);
}

TEST_P(Sharing, EachStreamGetsItsOwnReports) {
  std::atomic<int> lines = 0;
  const PrintHandler before = set_print_handler([&](std::string_view) { ++lines; });
  const Module module = Module::parse(R"(
import triton, triton.language as tl
@triton.jit
def k(x, i):
    tl.device_print("at", i)
    tl.store(x + i, 1.0))",
                                      {}, "kernel.py");
  together([&](int index, const Stream& stream) {
    const Tensor x = Tensor::zeros(stream, f32, {3});
    const std::string report = error_of([&] {
      module.kernel({}, {.checked = true}).launch(stream, 1, x, index);
      stream.synchronize();
    });
    EXPECT_THAT(report, HasSubstr(index < 3 ? "no error" : fmt::format("index {} of 'x'", index)));
  });
  set_print_handler(before);
  EXPECT_EQ(lines, kThreads);
}

}  // namespace
}  // namespace tw::test
