#include <thread>

#include "serving/fixture.hpp"

namespace tw {
namespace {

using testing::ElementsAre;

class Plans : public Serving {
 protected:
  static Tensor all(double value, const Dims& shape, DType dtype = i32) {
    return Tensor::filled(device(), dtype, shape, Distribution::sequential(value, 0));
  }

  /// y = 2 * x + 1, by an operator and a kernel, for 1 to 40 rows.
  Plan doubling() {
    const auto work = [this, kernel = increment_by(1)](const Stream& stream, std::span<const TensorView> tensors) {
      ++calls_;
      map(stream, tensors[0], "2 * x", {{"x", tensors[1]}});
      kernel.launch(stream, 1, tensors[0], 1, tensors[0].size());
    };
    return {device(), {zeros({40, 4}), zeros({40, 4})}, work, {{{{0, 0}, {1, 0}}}}};
  }

  std::atomic<int> calls_ = 0;
};
INSTANTIATE_TEST_SUITE_P(, Plans, testing::Values("cpu", "sim:sm_90", "cuda"), test::device_label);

TEST_P(Plans, RunTheirWorkOnceForEachSize) {
  const Plan plan = doubling();
  for (const int rows : {40, 3, 40, 3}) {
    const Tensor y = zeros({rows, 4});
    plan.launch(device(), {y, all(calls_ + rows, {rows, 4})});
    plan.launch(device(), {y, all(rows, {rows, 4})});
    EXPECT_THAT(y.to_vector<int>(), Each(2 * rows + 1));
  }
  EXPECT_EQ(calls_, 2);
}

TEST_P(Plans, ThatArePreparedCompileNoMore) {
  const Plan plan = doubling();
  const Tensor x = all(4, {40, 4}), y = zeros({40, 4});
  plan.prepare();
  const std::int64_t compiles = compile_count();
  for (int rows = 1; rows <= 40; ++rows) plan.launch(device(), {y.slice(0, 0, rows), x.slice(0, 0, rows)});
  EXPECT_THAT(y.to_vector<int>(), Each(9));
  EXPECT_EQ(compile_count(), compiles);
}

TEST_P(Plans, SayWhichSizeOrLayoutIsNotTheirs) {
  const Plan plan = doubling();
  const auto error_for = [&](const TensorView& y, const TensorView& x) {
    return error_of([&] { plan.launch(device(), {y, x}); });
  };
  const Tensor y = zeros({8, 4});
  EXPECT_EQ(error_for(zeros({41, 4}), y), "axis 0 of tensor 0 has the size 41, but the plan is for 1 to 40");
  EXPECT_EQ(error_for(y, zeros({8, 5})), "axis 1 of tensor 1 has the size 5, but the plan is for 4");
  EXPECT_EQ(error_for(y, zeros({7, 4})), "axis 0 of tensor 1 has the size 7, but axis 0 of tensor 0 has 8");
  EXPECT_THAT(error_for(y, zeros({8, 4}, f32)), HasSubstr("tensor 1 is f32 [8, 4], but the plan is for i32"));
  EXPECT_THAT(error_for(y, zeros({4, 8}).transpose()), HasSubstr("has the strides [1, 8], but the plan is for [4, 1]"));
  EXPECT_THAT(error_for(y.slice(0, 0, 4), y.slice(0, 1, 5)), HasSubstr("overlap"));
  EXPECT_EQ(error_of([&] { plan.launch(device(), {y}); }), "the plan takes 2 tensors, not 1");
}

TEST_P(Plans, KeepTheirOwnTensorsAndRefuseThemAsArguments) {
  std::optional<Tensor> weights = all(5, {4});
  const Plan plan(device(), {zeros({4})}, [&](const Stream& stream, std::span<const TensorView> tensors) {
    const Tensor sums = Tensor::zeros(stream, i32, {4});
    map(stream, sums, "s + w", {{"s", sums}, {"w", *weights}});
    copy(stream, tensors[0], sums);
  });
  const Tensor y = zeros({4});
  plan.launch(device(), {y});
  EXPECT_THAT(error_of([&] { plan.launch(device(), {*weights}); }), HasSubstr("give that to the plan too"));
  weights.reset();
  const Tensor reusing = all(-1, {4});
  plan.launch(device(), {y});
  EXPECT_THAT(y.to_vector<int>(), Each(5));
}

TEST_P(Plans, SayHowMuchWorkspaceTheyNeed) {
  const Tensor a = all(1, {2, 512}, f32), b = all(1, {512, 8}, f32), d = zeros({2, 8}, f32);
  const Plan plan(device(), {d, a}, [&](const Stream& stream, std::span<const TensorView> tensors) {
    gemm(stream, tensors[0], tensors[1], b, {.split_k = 4});
  });
  const Tensor room = zeros({static_cast<std::int64_t>(plan.workspace_bytes())}, u8);
  ASSERT_GT(room.size(), 16);
  plan.launch(device(), {d, a}, {room.data(), plan.workspace_bytes()});
  EXPECT_THAT(d.to_vector<float>(), Each(512));
  EXPECT_THAT(error_of([&] { plan.launch(device(), {d, a}, {room.data(), 16}); }), HasSubstr("has 16 bytes"));
}

TEST_P(Plans, AreSharedByThreads) {
  const Plan plan = doubling();
  std::vector<std::jthread> threads;
  for (int rows = 1; rows <= 3; ++rows) {
    threads.emplace_back([&plan, x = all(rows, {8, 4}), y = zeros({8, 4}), rows] {
      for (int round = 0; round < 20; ++round) plan.launch(device(), {y, x});
      EXPECT_THAT(y.to_vector<int>(), Each(2 * rows + 1));
    });
  }
}

class Graphs : public Plans {};
INSTANTIATE_TEST_SUITE_P(, Graphs, testing::Values("cpu", "sim:sm_90", "cuda"), test::device_label);

TEST_P(Graphs, ReplayKernelsOperatorsPlansAndTransfers) {
  const Stream stream = Stream::create(device());
  const Tensor in = Tensor::pinned(device(), i32, {1, 4}), out = Tensor::pinned(device(), i32, {1, 4});
  const Plan plan = doubling();
  const Graph graph(stream, [&] {
    const Tensor x = Tensor::empty(stream, i32, {1, 4}), y = Tensor::empty(stream, i32, {1, 4});
    transfer(stream, x, in);
    increment_by(10).launch(stream, 1, x, 1, 2);
    plan.launch(stream, {y, x});
    transfer(stream, out, y);
  });
  for (const int value : {1, 2}) {
    std::fill_n(static_cast<int*>(in.data()), 4, value);
    graph.launch(stream);
    stream.synchronize();
    EXPECT_THAT(out.to_vector<int>(), ElementsAre(2 * value + 21, 2 * value + 21, 2 * value + 1, 2 * value + 1));
  }
}

TEST_P(Graphs, RefuseAWaitAndLeaveTheStreamWorking) {
  const Stream stream = Stream::create(device());
  const Tensor x = zeros({4});
  EXPECT_THROW(Graph(stream, [&] { stream.synchronize(); }), Error);
  increment_by(1).launch(stream, 1, x, 1, 4);
  stream.synchronize();
  EXPECT_THAT(x.to_vector<int>(), Each(1));
}

class Events : public Plans {};
INSTANTIATE_TEST_SUITE_P(, Events, testing::Values("cpu", "cuda"), test::device_label);

TEST_P(Events, OrderOneStreamAfterAnother) {
  const Stream first = Stream::create(device()), second = Stream::create(device());
  const Tensor x = Tensor::zeros(first, i32, {1 << 20}), host = Tensor::pinned(device(), i32, {1 << 20});
  const Event start(device()), written(device()), copied(device());
  EXPECT_TRUE(copied.is_done());
  EXPECT_THAT(error_of([&] { copied.seconds_since(start); }), HasSubstr("never recorded"));
  start.record(first);
  for (int round = 0; round < 20; ++round) increment_by(1).launch(first, 1024, x, 1, 1 << 20);
  written.record(first);
  written.order_before(second);
  transfer(second, host, x);
  copied.record(second);
  copied.synchronize();
  EXPECT_TRUE(written.is_done());
  EXPECT_EQ(std::ranges::count(host.to_vector<int>(), 20), 1 << 20);
  EXPECT_GT(copied.seconds_since(start), 0);
  EXPECT_THAT(error_of([&] { transfer(second, host.slice(0, 0, 8), x); }), HasSubstr("'to' has 8 elements"));
  EXPECT_THAT(error_of([&] { transfer(second, host, x.slice(0, 0, 8, 2)); }), HasSubstr("'from' must be contiguous"));
}

}  // namespace
}  // namespace tw
