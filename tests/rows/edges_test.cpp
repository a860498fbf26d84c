// Special values, empty tensors, aliasing, workspaces and mistakes.
#include <gmock/gmock.h>

#include <cmath>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "rows/reference.hpp"
#include "tilewright/rows.hpp"

namespace tw::test {
namespace {

using testing::HasSubstr;

class RowEdges : public OnEachDevice {
 protected:
  Array normal(DType type, const Dims& shape, double mean = 0) {
    return {device(), type, shape, shape.rank() - 1, {}, random_, mean};
  }
  Array given(const Rows& rows, DType type = f32) {
    Array array = normal(type, {std::ssize(rows), std::ssize(rows[0])});
    array.edit([&](int row, int column, double) { return rows[row][column]; });
    return array;
  }

  std::mt19937 random_{1};
};
TW_ON_EACH_DEVICE(RowEdges);

TEST_P(RowEdges, SoftmaxOfSpecialValues) {
  const Array x = given({{3e38, -3e38, 3e38},
                         {-INFINITY, 0, -INFINITY},
                         {-INFINITY, -INFINITY, -INFINITY},
                         {1, NAN, 2},
                         {1, INFINITY, 2}});
  const Array y = normal(f32, {5, 3});
  const Row none(3, NAN);
  for (const double temperature : {1.0, 1e-300}) {
    softmax(device(), y, x, {.temperature = temperature});
    y.expect({{0.5, 0, 0.5}, {0, 1, 0}, none, none, none}, 1);
  }
}

TEST_P(RowEdges, ARowOfNoLengthIsZeroWhateverItHolds) {
  const Array x = given({{NAN, 1, 2}, {5, INFINITY, NAN}}), y = normal(f32, {2, 3});
  softmax(device(), y, x, {.lengths = Tensor::from<std::int64_t>(device(), {-7, 1})});
  y.expect({{0, 0, 0}, {1, 0, 0}}, 1);
}

TEST_P(RowEdges, LayerNormLosesNothingToAFarMean) {
  const Array x = normal(f32, {1, 1000}, 1e4), y = normal(f32, {1, 1000});
  layer_norm(device(), y, x);
  // The mean itself is rounded to 1e4 units.
  y.expect({reference::normalized(x.rows()[0], 1e-5, true)}, 4e4);
}

TEST_P(RowEdges, ALabelThatIsNoClassGivesNan) {
  const Array x = given({{0, 0}, {0, 0}, {NAN, 0}, {0, -INFINITY}}), dx = normal(f32, {4, 2});
  const Array losses = normal(f32, {4});
  const Tensor labels = Tensor::from<std::int64_t>(device(), {1LL << 32, -1, -100, 0});
  cross_entropy(device(), losses, x, labels);
  losses.expect({{NAN, NAN, 0, 0}}, 1);
  cross_entropy_backward(device(), dx, Tensor::from<float>(device(), {2}), x, labels);
  dx.expect({{NAN, NAN}, {NAN, NAN}, {0, 0}, {0, 0}}, 2);
}

TEST_P(RowEdges, InPlaceAndWithMixedTypesAcrossACluster) {
  const Array x = normal(bf16, {2, 40'003}), weight = normal(f32, {40'003});
  Rows expected = x.rows();
  const Row weights = weight.rows()[0];
  for (Row& row : expected) {
    row = reference::normalized(row, 1e-5, false);
    std::transform(row.begin(), row.end(), weights.begin(), row.begin(), std::multiplies());
  }
  rms_norm(device(), x, x, {.weight = weight.view()});
  x.expect(expected, 64);
}

TEST_P(RowEdges, WeightGradientsRepeatExactlyWhateverTheWorkspaceHolds) {
  const Array x = normal(f32, {700, 100}), dy = normal(f32, {700, 100}), dx = normal(f32, {700, 100});
  const Array first = normal(f32, {100}), second = normal(f32, {100});
  rms_norm_backward(device(), {dx, first.view()}, dy, x);
  const std::size_t bytes = norm_backward_workspace(device(), {dx, second.view()}, dy, x);
  const Tensor room = Tensor::from(device(), std::vector<float>(bytes / sizeof(float), NAN));
  rms_norm_backward(device(), {dx, second.view()}, dy, x, {.workspace = {room.data(), bytes}});
  EXPECT_EQ(first.rows(), second.rows());
  EXPECT_THAT(error_of([&] {
                rms_norm_backward(device(), {dx, second.view()}, dy, x, {.workspace = {room.data(), bytes - 1}});
              }),
              HasSubstr("'workspace'"));
}

TEST_P(RowEdges, NoRowsGiveZeroGradients) {
  const Tensor none = Tensor::empty(device(), f32, {0, 5});
  const Array dbias = normal(f32, {5});
  layer_norm_backward(device(), {.dx = none, .dbias = dbias.view()}, none, none);
  dbias.expect({Row(5)}, 0);
  softmax(device(), none, none, {.axis = 0});
}

TEST(RowMistakes, AreNamed) {
  const Device device = Device::named("interp");
  const Tensor x = Tensor::zeros(device, f32, {4, 6}), y = Tensor::like(x), labels = Tensor::zeros(device, i32, {4});
  const TensorView losses(device, y.data(), f32, {4}), vector(device, y.data(), f32, {6});
  const TensorView transposed(device, x.data(), f32, {4, 6}, {1, 4}), repeated(device, y.data(), f32, {4, 6}, {0, 1});
  const std::pair<std::function<void()>, const char*> mistakes[] = {
      {[&] { softmax(device, y, x, {.axis = -3}); }, "the axis -3"},
      {[&] { softmax(device, y, x, {.temperature = 0}); }, "'temperature'"},
      {[&] { softmax(device, y, x, {.axis = 0, .lengths = labels}); }, "'lengths' has the shape [4]"},
      {[&] { softmax(device, vector, x); }, "'y' has the shape [6]"},
      {[&] { softmax(device, transposed, x); }, "must not overlap 'x'"},
      {[&] { softmax(device, repeated, x); }, "overlap each other"},
      {[&] { layer_norm(device, y, x, {.weight = vector}); }, "must not overlap 'weight'"},
      {[&] { rms_norm(device, y, x, {.eps = NAN}); }, "'eps'"},
      {[&] {
         layer_norm_backward(device, {x, vector, vector}, x, x);
       },
       "must not overlap 'dbias'"},
      {[&] { cross_entropy(device, losses, x, losses); }, "'labels' has the type f32"},
      {[&] { cross_entropy(device, losses, x, labels, {.label_smoothing = 2}); }, "'label_smoothing'"},
  };
  for (const auto& [call, words] : mistakes) EXPECT_THAT(error_of(call), HasSubstr(words));
}

}  // namespace
}  // namespace tw::test
