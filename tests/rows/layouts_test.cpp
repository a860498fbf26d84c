// Every operator, forwards and backwards, on each kind of row that takes a path of its own.
#include <fmt/ranges.h>

#include <cmath>

#include "helpers/devices.hpp"
#include "rows/reference.hpp"
#include "support/bits.hpp"
#include "tilewright/rows.hpp"

namespace tw::test {
namespace {

struct Problem {
  std::string name;
  DType type = f32;
  std::vector<std::int64_t> shape;
  int axis = 0;
  Placement in;
  Placement out;
};

/// The bits of `variant` choose among an operator's options.
class Trial {
 public:
  Trial(Device device, Problem problem, unsigned variant)
      : device_(device), problem_(std::move(problem)), variant_(variant), random_(variant) {}

  void softmax() {
    const int form = static_cast<int>(variant_ % 3);
    const bool logarithmic = form == 1;
    Array x = matrix(problem_.in, 40, 3), y = matrix(problem_.out), dx = matrix(problem_.out), lengths = per_row(i32);
    const Array dy = matrix(problem_.in);
    const auto half = static_cast<double>(width()) / 2;
    if (!has(2))
      x.edit([&](int row, int column, double old) {
        return row == 1 && column + 1 < half ? (form == 2 ? INFINITY : -INFINITY) : old;
      });
    lengths.edit([&](int, int, double old) { return (old + 1) * half; });
    SoftmaxOptions options{.axis = problem_.axis, .temperature = has(1) ? 1 : 2.5};
    if (has(2)) options.lengths = lengths;
    std::array{tw::softmax, log_softmax, softmin}[form](device_, y, x, options);
    std::array{softmax_backward, log_softmax_backward, softmin_backward}[form](device_, dx, dy, y, options);

    const double scale = (form == 2 ? -1 : 1) / options.temperature;
    const Rows xs = x.rows(), ys = y.rows(), dys = dy.rows();
    const Row ends = lengths.rows()[0];
    const auto length = [&](int row) {
      return has(2) ? std::clamp<std::int64_t>(std::lround(ends[row]), 0, width()) : width();
    };
    y.expect(each_row([&](int row) { return reference::softmax(xs[row], scale, length(row), logarithmic); }),
             logarithmic ? 64 : 16);
    dx.expect(each_row([&](int row) {
                return reference::softmax_backward(dys[row], ys[row], scale, length(row), logarithmic);
              }),
              logarithmic ? 32 * std::sqrt(width()) : 32);
  }

  void norm() {
    const bool centers = has(1), has_weight = !has(4) || has(2), has_bias = centers != has(4);
    const Array x = matrix(problem_.in, 4, 2), dy = matrix(problem_.in), y = matrix(problem_.out),
                dx = matrix(problem_.out);
    const Array weight = per_column(), bias = per_column(), dweight = per_column(), dbias = per_column();
    const auto optional = [](bool is_there, const Array& array) {
      return is_there ? std::optional(array.view()) : std::nullopt;
    };
    const NormOptions options{optional(has_weight, weight), optional(has_bias, bias), 0.25, problem_.axis};
    (centers ? layer_norm : rms_norm)(device_, y, x, options);
    (centers ? layer_norm_backward : rms_norm_backward)(
        device_, {dx, optional(has_weight, dweight), optional(has_bias, dbias)}, dy, x, options);

    const Rows xs = x.rows(), dys = dy.rows();
    const Row weights = has_weight ? weight.rows()[0] : Row(width(), 1),
              biases = has_bias ? bias.rows()[0] : Row(width());
    Rows ys = each_row([&](int row) { return reference::normalized(xs[row], options.eps, centers); });
    Row dweights(width()), dbiases(width());
    for (int row = 0; row < count(ys); ++row) {
      for (int i = 0; i < width(); ++i) {
        dweights[i] += dys[row][i] * ys[row][i];
        dbiases[i] += dys[row][i];
        ys[row][i] = ys[row][i] * weights[i] + biases[i];
      }
    }
    y.expect(ys, 128);
    dx.expect(
        each_row([&](int row) { return reference::norm_backward(dys[row], xs[row], weights, options.eps, centers); }),
        128);
    if (has_weight) dweight.expect({dweights}, 64 * std::sqrt(count(ys)));
    if (has_bias) dbias.expect({dbiases}, 64 * std::sqrt(count(ys)));
  }

  void cross_entropy() {
    const Array logits = matrix(problem_.in, -4, 3), dlogits = matrix(problem_.out);
    const Array losses = per_row(problem_.type), dlosses = per_row(problem_.type);
    Array labels = per_row(i64);
    const CrossEntropyOptions options{.axis = problem_.axis, .label_smoothing = has(1) ? 0.125 : 0};
    labels.edit([&](int, int row, double) {
      return static_cast<double>(row % 5 == 2 ? options.ignore_index : static_cast<std::int64_t>(random_() % width()));
    });
    tw::cross_entropy(device_, losses, logits, labels, options);
    cross_entropy_backward(device_, dlogits, dlosses, logits, labels, options);

    const Rows xs = logits.rows();
    const Row classes = labels.rows()[0], incoming = dlosses.rows()[0];
    Row expected(xs.size());
    const Rows gradients = each_row([&](int row) {
      const std::int64_t label = std::lround(classes[row]);
      if (label < 0) return Row(width());
      expected[row] = reference::cross_entropy(xs[row], label, options.label_smoothing);
      return reference::cross_entropy_backward(incoming[row], xs[row], label, options.label_smoothing);
    });
    losses.expect({expected}, 64);
    dlogits.expect(gradients, 32);
  }

 private:
  bool has(unsigned bit) const { return (variant_ & bit) != 0; }
  std::int64_t width() const { return problem_.shape[problem_.axis]; }

  std::vector<std::int64_t> row_shape() const {
    std::vector<std::int64_t> shape = problem_.shape;
    shape.erase(shape.begin() + problem_.axis);
    return shape;
  }

  Array matrix(const Placement& placement, double mean = 0, double spread = 1) {
    return {device_, problem_.type, problem_.shape, problem_.axis, placement, random_, mean, spread};
  }
  Array per_row(DType type) { return {device_, type, row_shape(), std::nullopt, {}, random_}; }
  Array per_column() { return {device_, problem_.type, {width()}, 0, {.step = problem_.in.step}, random_}; }

  Rows each_row(const std::function<Row(int)>& make) const {
    std::int64_t rows = 1;
    for (const std::int64_t extent : row_shape()) rows *= extent;
    Rows made;
    for (int row = 0; row < rows; ++row) made.push_back(make(row));
    return made;
  }

  Device device_;
  Problem problem_;
  unsigned variant_;
  std::mt19937 random_;
};

void try_all(Device device, const Problem& problem, unsigned variant) {
  SCOPED_TRACE(fmt::format("{}: {}[{}], axis {}, variant {}", problem.name, name_of(problem.type),
                           fmt::join(problem.shape, ", "), problem.axis, variant));
  Trial trial(device, problem, variant);
  trial.softmax();
  trial.norm();
  trial.cross_entropy();
}

class RowLayouts : public OnEachDevice {};
TW_ON_EACH_DEVICE(RowLayouts);

TEST_P(RowLayouts, ShortRowsShareAProgram) { try_all(device(), {"short", f16, {300, 24}, 1}, 1); }

TEST_P(RowLayouts, RowsStartBetweenVectors) { try_all(device(), {"alike", bf16, {43, 781}, 1}, 0); }

TEST_P(RowLayouts, EachTensorIsMisalignedItsOwnWay) {
  try_all(device(), {"unlike", f16, {7, 14001}, 1, {.padding = 1, .offset = 3}, {.padding = 2, .offset = 1}}, 5);
}

TEST_P(RowLayouts, RowsTakeACluster) { try_all(device(), {"cluster", f32, {3, 20001}, 1}, 3); }

TEST_P(RowLayouts, LongRowsAreLoadedAgainForTheirGradients) {
  for (const int width : {8200, 20000}) Trial(device(), {"again", bf16, {3, width}, 1}, 0).norm();
}

TEST_P(RowLayouts, RowsAreTooLongToHold) {
  try_all(device(), {"streamed", f64, {2, device().compute_capability() == 90 ? 131'101 : 20'011}, 1}, 7);
}

TEST_P(RowLayouts, RowsRunDownColumns) { try_all(device(), {"columns", f32, {2, 1100, 19}, 1}, 9); }

TEST_P(RowLayouts, NoAxesMerge) {
  try_all(device(), {"scattered", f32, {2, 3, 5, 2, 3}, 2, {{4, 1, 0, 3, 2}, 1, 0, -2}, {.padding = 1}}, 11);
}

Problem draw_problem(std::mt19937& random) {
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  const int rank = 1 + below(4);
  Problem problem{"drawn", std::array{f16, bf16, f32, f64}[below(4)], std::vector<std::int64_t>(rank), below(rank)};
  const int width = 1 + below(2 << below(15));
  for (std::int64_t& extent : problem.shape) extent = 1 + below(width > 1000 ? 2 : 7);
  problem.shape[problem.axis] = width;
  for (Placement* placement : {&problem.in, &problem.out}) {
    *placement = {{}, below(2) * below(9), below(2) * below(9), std::array{1, 1, 1, 1, 2, -1}[below(6)]};
    for (int axis = 0; axis < rank; ++axis) placement->order.push_back(axis);
    std::swap(placement->order.back(), placement->order[below(2) == 0 ? problem.axis : below(rank)]);
  }
  return problem;
}

/// --gtest_repeat draws further ones.
TEST_P(RowLayouts, DrawnAtRandom) {
  if (device().kind() == Device::Kind::Cpu && GTEST_FLAG_GET(repeat) == 1) GTEST_SKIP() << "the C compiler is slow";
  static std::mt19937 random(1 + GTEST_FLAG_GET(random_seed));
  for (int i = 0; i < 3; ++i) try_all(device(), draw_problem(random), random() % 24);
}

}  // namespace
}  // namespace tw::test
