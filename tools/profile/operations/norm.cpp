// The layer norm and the RMS norm, with a weight, and for the first a bias.
#include "profile/operations/rows.hpp"
#include "tilewright/rows.hpp"

namespace tw::profile {
namespace {

constexpr double kEps = 1e-5;
constexpr std::int64_t kSampledColumns = 64;

// The buffers. A forward pass has the first four.
enum { kX, kWeight, kBias, kY, kDy = kY, kDx, kDweight, kDbias };

/// A row less its mean, if it is centred, and over its deviation.
struct Normalized {
  Normalized(Line row, bool centres, double epsilon) : values(std::move(row)) {
    const auto size = static_cast<double>(values.size());
    Sum sum, squares;
    for (const double x : values) sum.add(centres ? x : 0);
    for (double& x : values) {
      x -= sum.total / size;
      squares.add(x * x);
    }
    scale = 1 / std::sqrt(squares.total / size + kEps);
    for (double& x : values) x *= scale;
    shift_slack = sum.slack_of_tree(epsilon) / size * scale;
    scale_slack = squares.slack_of_tree(epsilon) / size * scale * scale + 8 * epsilon + shift_slack * shift_slack;
  }

  double slack(std::size_t column) const { return shift_slack + scale_slack * std::abs(values[column]); }

  Line values;
  double scale;
  double shift_slack;
  double scale_slack;  ///< A share of the scale.
};

Reference forward_reference(bool centres, const HostTensors& tensors) {
  const HostTensor& x = tensors[kX];
  const double epsilon = working_epsilon(x.dtype());
  Reference reference;
  for (const std::int64_t row : sampled_rows(x)) {
    const Normalized normalized(row_of(x, row), centres, epsilon);
    for (std::int64_t i = 0; i < x.shape()[1]; ++i) {
      const double weight = tensors[kWeight][i], bias = centres ? tensors[kBias][i] : 0;
      reference.push_back({kY, x.offset({row, i}), normalized.values[i] * weight + bias,
                           normalized.slack(i) * std::abs(weight) + 2 * epsilon * std::abs(bias)});
    }
  }
  return reference;
}

void add_input_gradients(bool centres, const HostTensors& tensors, Reference& reference) {
  const HostTensor& x = tensors[kX];
  const double epsilon = working_epsilon(x.dtype());
  const auto size = static_cast<double>(x.shape()[1]);
  for (const std::int64_t row : sampled_rows(x)) {
    const Normalized normalized(row_of(x, row), centres, epsilon);
    Line g = row_of(tensors[kDy], row);
    Sum plain, along;
    for (std::int64_t i = 0; i < std::ssize(g); ++i) {
      g[i] *= tensors[kWeight][i];
      plain.add(centres ? g[i] : 0);
      along.add(g[i] * normalized.values[i]);
    }
    const double along_slack =
        along.slack_of_tree(epsilon) + along.sizes * normalized.scale_slack + plain.sizes * normalized.shift_slack;
    for (std::int64_t i = 0; i < std::ssize(g); ++i) {
      const double unit = normalized.values[i];
      const double taken = (plain.total + unit * along.total) / size;
      const double taken_slack =
          (plain.slack_of_tree(epsilon) + std::abs(unit) * along_slack + normalized.slack(i) * std::abs(along.total)) /
          size;
      reference.push_back(
          {kDx, x.offset({row, i}), (g[i] - taken) * normalized.scale,
           (taken_slack + normalized.scale_slack * (std::abs(g[i]) + std::abs(taken))) * normalized.scale});
    }
  }
}

Reference backward_reference(bool centres, const HostTensors& tensors) {
  const HostTensor& x = tensors[kX];
  const double epsilon = working_epsilon(x.dtype());
  const std::vector<std::int64_t> columns = sample(x.shape()[1], kSampledColumns);
  std::vector<Sum> weights(columns.size()), biases(columns.size());
  Line slacks(columns.size());
  for (std::int64_t row = 0; row < x.shape()[0]; ++row) {
    const Normalized normalized(row_of(x, row), centres, epsilon);
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const double dy = tensors[kDy].at({row, columns[i]});
      weights[i].add(dy * normalized.values[columns[i]]);
      biases[i].add(dy);
      slacks[i] += std::abs(dy) * normalized.slack(columns[i]);
    }
  }
  Reference reference;
  add_input_gradients(centres, tensors, reference);
  for (std::size_t i = 0; i < columns.size(); ++i) {
    reference.push_back({kDweight, columns[i], weights[i].total, weights[i].slack_of_tree(epsilon) + slacks[i]});
    if (centres) reference.push_back({kDbias, columns[i], biases[i].total, biases[i].slack_of_tree(epsilon)});
  }
  return reference;
}

Job job_of(bool centres, const Site& site, const Views& v) {
  const auto if_centred = [&](int buffer) { return centres ? std::optional(v[buffer]) : std::nullopt; };
  NormOptions options{v[kWeight], if_centred(kBias), kEps};
  if (v.size() <= kDx) return {[=] { (centres ? layer_norm : rms_norm)(site.stream, v[kY], v[kX], options); }};
  const NormGradients gradients{v[kDx], v[kDweight], if_centred(kDbias)};
  options.workspace = site.workspace(norm_backward_workspace(site.stream.device(), gradients, v[kDy], v[kX], options));
  return {[=] { (centres ? layer_norm_backward : rms_norm_backward)(site.stream, gradients, v[kDy], v[kX], options); }};
}

Workload make_norm(bool centres, const Problem& problem, const Setting& setting) {
  const DType type = setting.dtype(problem, "type");
  const Dims shape = row_shape(problem), weights = {shape[1]}, biases = {centres ? shape[1] : 0};
  std::vector<Buffer> buffers = {setting.input("x", type, shape, 0), setting.input("weight", type, weights, 1),
                                 setting.input("bias", type, biases, 2)};
  if (is_backward(problem)) {
    buffers.insert(buffers.end(), {setting.input("dy", type, shape, 3),
                                   {"dx", type, shape},
                                   {"dweight", type, weights},
                                   {"dbias", type, biases}});
  } else {
    buffers.push_back({"y", type, shape});
  }
  Workload workload = streaming(buffers, (centres ? 7 : 4) * (is_backward(problem) ? 2 : 1));
  workload.job = std::bind_front(job_of, centres);
  workload.reference = std::bind_front(is_backward(problem) ? backward_reference : forward_reference, centres);
  return workload;
}

}  // namespace

std::vector<Operation> norm_operations() {
  return {{"layer_norm", "Of each row, with a weight and a bias", row_arguments(), std::bind_front(make_norm, true)},
          {"rms_norm", "Of each row, with a weight", row_arguments(), std::bind_front(make_norm, false)}};
}

}  // namespace tw::profile
