#include "gemm/matrices.hpp"

namespace tw::test {
namespace {

class GemmEpilogue : public OnEachDevice {
 protected:
  void SetUp() override {
    OnEachDevice::SetUp();
    if (IsSkipped()) return;
    a_.emplace(device(), f16, Index{2, 70, 136});
    b_.emplace(device(), f16, Index{2, 136, 88});
  }
  const Data& a() const { return *a_; }
  const Data& b() const { return *b_; }
  double product(const Index& at) const { return product_at(a(), b(), at).real(); }

 private:
  std::optional<Data> a_;
  std::optional<Data> b_;
};
TW_ON_EACH_DEVICE(GemmEpilogue);

TEST_P(GemmEpilogue, NeverReadsCWhenBetaIsZero) {
  Data d(device(), f32, {2, 70, 88});
  for_each_index(d.view().shape(), [&](const Index& at) { d.set(at, NAN); });
  d.upload();
  gemm(device(), d, a(), b(), {.beta = 0, .c = d});
  expect_product(d, a(), b());
}

TEST_P(GemmEpilogue, CallsTheUsersFunctionsOnInputsOfEveryShape) {
  const Data row(device(), f16, {88}), column(device(), i32, {2, 70, 1}), one(device(), f32, {}),
      all(device(), bf16, {70, 88});
  Data d(device(), f32, {2, 70, 88});
  gemm(device(), d, a(), b(),
       {.epilogue = "leaky(acc + row, slope) * column + one - all",
        .inputs =
            {{"row", row.view()}, {"slope", 0.25}, {"column", column.view()}, {"one", one.view()}, {"all", all.view()}},
        .functions = "__device__ auto leaky(auto v, float slope) { return v > 0 ? v : slope * v; }",
        .split_k = 2});
  expect_result(d, [&](const Index& at) {
    const double v = product(at) + row.at(at).real();
    return (v > 0 ? v : v / 4) * column.at(at) + one.at(at) - all.at(at);
  });
}

TEST_P(GemmEpilogue, RoundsAndSaturatesNarrowOutputs) {
  Data d(device(), i8, {2, 70, 88}), narrow(device(), e4m3, {2, 70, 88});
  gemm(device(), d, a(), b(), {.alpha = 1.5, .outputs = {{"acc * 8", narrow}}});
  expect_result(d, [&](const Index& at) { return 1.5 * product(at); });
  expect_result(narrow, [&](const Index& at) { return 12 * product(at); });
}

TEST_P(GemmEpilogue, SaturatesBetweenSignedAndUnsignedIntegers) {
  const Data x(device(), i8, {9, 32}), y(device(), i8, {32, 8});
  Data d(device(), u32, {9, 8}), top(device(), i32, {9, 8});
  gemm(device(), d, x, y, {.outputs = {{"(unsigned)acc", top}}});
  expect_result(d, [&](const Index& at) { return std::max(product_at(x, y, at).real(), 0.0); });
  expect_result(top, [&](const Index& at) {
    const double sum = product_at(x, y, at).real();
    return sum < 0 ? INT32_MAX : sum;
  });
}

TEST_P(GemmEpilogue, TakesComplexNumbers) {
  for (const auto& [type, real] : {std::pair(cf32, f32), std::pair(cf64, f64)}) {
    const Data x(device(), type, {37, 24}), y(device(), type, {24, 45}), c(device(), real, {37, 45}),
        phase(device(), type, {45}), scale(device(), f32, {37, 1});
    Data d(device(), type, {37, 45}, {.by_columns = real == f64}), power(device(), real, {37, 45}),
        sums(device(), type, {45});
    gemm(device(), d, x, y,
         {.alpha = {0, 1},
          .beta = {1, 2},
          .c = c,
          .epilogue = "real(acc) > 0 ? conj(acc) * phase : 1",
          .inputs = {{"phase", phase.view()}},
          .outputs = {{"real(acc * conj(acc))", power}, {"acc", sums, Reduction::Sum}},
          .a_scale = scale,
          .split_k = real == f32 ? 1 : 2});
    const auto acc = [&](const Index& at) {
      return Number(0, 1) * scale.at(at) * product_at(x, y, at) + Number(1, 2) * c.at(at);
    };
    expect_result(d, [&](const Index& at) { return acc(at).real() > 0 ? std::conj(acc(at)) * phase.at(at) : 1; });
    expect_result(power, [&](const Index& at) { return std::norm(acc(at)); });
    expect_result(sums, [&](const Index& at) {
      Number sum;
      for (std::int64_t row = 0; row < 37; ++row) sum += acc({row, at[0]});
      return sum;
    });
  }
}

TEST_P(GemmEpilogue, GivesSumsAndAmaxBesideTheResult) {
  Data d(device(), f16, {2, 70, 88}), by_row(device(), f32, {2, 70, 1}), by_column(device(), f32, {88}),
      amax(device(), f32, {});
  gemm(device(), d, a(), b(),
       {.epilogue = "relu(acc)",
        .outputs = {{"acc + 1", by_row, Reduction::Sum},
                    {"acc - 500", by_column, Reduction::Max},
                    {"abs(acc)", amax, Reduction::NanMax}},
        .split_k = 2});
  expect_result(d, [&](const Index& at) { return std::max(0.0, product(at)); });
  for_each_index(d.view().shape(), [&](const Index& at) {
    by_row.set(at, 0);
    by_column.set(at, -INFINITY);
    amax.set(at, 0);
  });
  for_each_index(d.view().shape(), [&](const Index& at) {
    by_row.set(at, by_row.at(at) + product(at) + 1.0);
    by_column.set(at, std::max(by_column.at(at).real(), product(at) - 500));
    amax.set(at, std::max(amax.at(at).real(), std::abs(product(at))));
  });
  for (const Data* output : {&by_row, &by_column, &amax}) output->expect_uploaded();
}

}  // namespace
}  // namespace tw::test
