// What every operator gets from having a plan.
#include <omp.h>

#include "helpers/every_operator.hpp"
#include "serving/fixture.hpp"

namespace tw {
namespace {

using test::elements_of;
using test::OperatorCase;
using test::Tensors;

/// It compares with the interpreter, in a context of its own.
class EveryOperator : public Serving {
 protected:
  void expect_right(const OperatorCase& one, std::int64_t n, const std::vector<double>& results) const {
    const Context::Scope scope(reference_);
    EXPECT_THAT(results, testing::Pointwise(testing::DoubleNear(1e-4), one.results(Device::named("interp"), n)))
        << one.name << " of " << n;
  }

  void expect_runs_right(std::int64_t n, int shift) const {
    for (const OperatorCase& one : test::every_operator()) expect_right(one, n, one.results(device(), n, shift));
  }

  static void warm_up_all(std::int64_t n) {
    std::vector<std::function<void(const Stream&)>> calls;
    for (const OperatorCase& one : test::every_operator()) calls.push_back(one.bind(one.tensors(device(), n)));
    warm_up([&] {
      for (const auto& call : calls) call(device());
    });
  }

 private:
  Context reference_;
};
INSTANTIATE_TEST_SUITE_P(, EveryOperator, testing::Values("cpu", "sim:sm_90", "cuda"), test::device_label);

TEST_P(EveryOperator, RunsItsPlanOnOtherTensorsAndFallsBackWhenFrozen) {
  warm_up_all(32);
  const std::int64_t compiles = compile_count();
  std::vector<Tensors> kept;
  for (int round = 0; round < 2; ++round) {
    for (const OperatorCase& one : test::every_operator()) {
      one.bind(kept.emplace_back(one.tensors(device(), 32)))(device());
      expect_right(one, 32, elements_of(kept.back()));
    }
  }
  freeze();
  for (const auto& [n, shift] : {std::pair(33, 0), {2, 1}, {32, 3}, {150, 1}}) expect_runs_right(n, shift);
  EXPECT_EQ(compile_count(), compiles);
}

TEST_P(EveryOperator, IsPartOfAPlanOrAGraph) {
  const Stream stream = Stream::create(device());
  for (const OperatorCase& one : test::every_operator()) {
    const Plan plan(device(), one.tensors(device(), 16), [&](const Stream& given, std::span<const TensorView> tensors) {
      one.bind({tensors.begin(), tensors.end()})(given);
    });
    const Tensors planned = one.tensors(device(), 16), captured = one.tensors(device(), 16);
    const Graph graph(stream, [&] { one.bind(captured)(stream); });
    stream.synchronize();
    EXPECT_EQ(elements_of(captured), elements_of(planned)) << one.name << " ran while it was recorded";
    plan.launch(stream, planned);
    graph.launch(stream);
    stream.synchronize();
    expect_right(one, 16, elements_of(planned));
    expect_right(one, 16, elements_of(captured));
  }
}

class EveryOperatorInABundle : public EveryOperator {};
INSTANTIATE_TEST_SUITE_P(, EveryOperatorInABundle, testing::Values("cpu"), test::device_label);

TEST_P(EveryOperatorInABundle, ServesWithAnotherNumberOfThreads) {
  const int threads = omp_get_max_threads();
  omp_set_num_threads(7);
  warm_up_all(256);
  save_bundle(sandbox_.folder / "bundle");
  restart();
  omp_set_num_threads(1);
  const test::ScopedVariable path("PATH", "/nowhere");
  const test::ScopedVariable compiler("TILEWRIGHT_CC", "");
  const test::ScopedVariable cache("TILEWRIGHT_CACHE_SIZE", "0");
  load_bundle(sandbox_.folder / "bundle");
  expect_runs_right(256, 0);
  expect_runs_right(9, 1);
  omp_set_num_threads(threads);
  EXPECT_EQ(compile_count(), 0);
}

TEST_P(EveryOperatorInABundle, ServesOnAProcessorWithMoreInstructions) {
  const auto multiply_ones = [](DType type, std::int64_t rows) {
    const auto ones = [&](std::int64_t m) {
      return Tensor::filled(device(), type, {m, 512}, Distribution::sequential(1, 0));
    };
    const Tensor d = Tensor::filled(device(), type == i8 ? i32 : f32, {rows, 512}, Distribution::sequential(0, 0));
    gemm(device(), d, ones(rows), ones(512).transpose(0, 1));
    return d.to_vector<double>().back();
  };
  const auto multiply_all = [&] {
    for (const DType type : {f32, bf16, i8}) EXPECT_EQ(multiply_ones(type, 600), 512);
  };
  {
    const test::ScopedVariable older("TILEWRIGHT_CPU_ISA", "portable");
    multiply_all();
    save_bundle(sandbox_.folder / "bundle");
  }
  restart();
  load_bundle(sandbox_.folder / "bundle");
  freeze();
  multiply_all();
}

class RepeatedCall : public Serving {
 protected:
  static Tensor counting(const Dims& shape) {
    return Tensor::filled(device(), i32, shape, Distribution::sequential(0, 1));
  }
};
INSTANTIATE_TEST_SUITE_P(, RepeatedCall, testing::Values("interp", "cpu", "cuda"), test::device_label);

TEST_P(RepeatedCall, TakesItsNumbersAnew) {
  const Tensor x = counting({3}), y = Tensor::like(x);
  for (const int k : {5, 7, 1, 0, 16, 32, -3, 5}) {
    map(device(), y, "x * k + j", {{"x", x}, {"k", k}, {"j", 5}});
    EXPECT_THAT(y.to_vector<int>(), testing::ElementsAre(5, k + 5, 2 * k + 5));
  }
}

TEST_P(RepeatedCall, IsCheckedAgainWhereItsTensorsOverlapOtherwise) {
  const Tensor memory = counting({64});
  const auto add = [&](int to, int from, int other) {
    const auto at = [&](int first) { return memory.slice(0, first, first + 8); };
    map(device(), at(to), "x + y", {{"x", at(from)}, {"y", at(other)}});
    return at(to).to_vector<int>().front();
  };
  EXPECT_EQ(add(0, 16, 16), 32);
  EXPECT_EQ(add(0, 16, 32), 48);
  EXPECT_EQ(add(0, 16, 20), 36);
  EXPECT_EQ(add(16, 16, 32), 48);
  EXPECT_THAT(error_of([&] { add(20, 16, 32); }), HasSubstr("overlap"));
}

TEST_P(RepeatedCall, AfterTheFreezeSaysWhatDiffers) {
  if (device().kind() == Device::Kind::Interpreter) GTEST_SKIP() << "it compiles nothing";
  const Tensor x = zeros({4, 64}, f32), y = Tensor::like(x);
  softmax(device(), y, x);
  freeze();
  EXPECT_THAT(error_of([&] {
                softmax(device(), zeros({4, 640}, f32), zeros({4, 640}, f32));
              }),
              AllOf(HasSubstr("softmax was not prepared"), HasSubstr("'x' is f32 [4, 640], not f32 [4, 64]")));
  EXPECT_THAT(error_of([&] { softmax(device(), y, zeros({4, 64}, f16)); }), HasSubstr("'x' is f16 [4, 64], not f32"));
  EXPECT_THAT(error_of([&] { rms_norm(device(), y, x); }), HasSubstr("'x' f32 [4, 64]"));
}

}  // namespace
}  // namespace tw
