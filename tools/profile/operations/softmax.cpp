// The softmax, its two relatives, and the cross entropy.
#include "profile/operations/rows.hpp"
#include "tilewright/rows.hpp"

namespace tw::profile {
namespace {

enum class Kind { Softmax, Logarithm, Softmin };

/// The logarithms of the softmax of a row, and the error that they may have.
struct Logarithms {
  Logarithms(Line row, double epsilon) : values(std::move(row)) {
    const auto [least, most] = std::ranges::minmax(values);
    Sum sum;
    for (const double x : values) sum.add(std::exp(x - most));
    for (double& x : values) x -= most + std::log(sum.total);
    slack = sum.slack_of_tree(epsilon) / sum.total + 4 * epsilon * (2 + std::abs(least) + std::abs(most));
  }

  /// A probability below the least normal f32 may be flushed to 0.
  Expected probability(std::size_t buffer, std::int64_t offset, std::size_t column) const {
    return {buffer, offset, std::exp(values[column]), std::exp(values[column]) * slack + 0x1p-126};
  }

  Line values;
  double slack;
};

Reference forward_reference(Kind kind, const HostTensors& tensors) {
  const HostTensor& x = tensors[0];
  Reference reference;
  for (const std::int64_t row : sampled_rows(x)) {
    Line line = row_of(x, row);
    if (kind == Kind::Softmin) std::ranges::transform(line, line.begin(), std::negate());
    const Logarithms logarithms(line, working_epsilon(x.dtype()));
    for (std::int64_t column = 0; column < std::ssize(line); ++column) {
      const std::int64_t offset = x.offset({row, column});
      reference.push_back(kind == Kind::Logarithm ? Expected{1, offset, logarithms.values[column], logarithms.slack}
                                                  : logarithms.probability(1, offset, column));
    }
  }
  return reference;
}

Reference backward_reference(Kind kind, const HostTensors& tensors) {
  const double epsilon = working_epsilon(tensors[0].dtype());
  Reference reference;
  for (const std::int64_t row : sampled_rows(tensors[0])) {
    const Line y = row_of(tensors[0], row), dy = row_of(tensors[1], row);
    Sum sum;
    for (std::size_t i = 0; i < y.size(); ++i) sum.add(kind == Kind::Logarithm ? dy[i] : dy[i] * y[i]);
    for (std::int64_t i = 0; i < std::ssize(y); ++i) {
      const double p = kind == Kind::Logarithm ? std::exp(y[i]) : y[i];
      const double own = kind == Kind::Logarithm ? dy[i] : p * dy[i];
      const double slack = p * sum.slack_of_tree(epsilon) +
                           4 * epsilon * (std::abs(own) + (1 + std::abs(y[i])) * std::abs(p * sum.total));
      reference.push_back(
          {2, tensors[0].offset({row, i}), (own - p * sum.total) * (kind == Kind::Softmin ? -1 : 1), slack + 0x1p-126});
    }
  }
  return reference;
}

Workload make_softmax(Kind kind, const Problem& problem, const Setting& setting) {
  const auto forward = std::array{softmax, log_softmax, softmin}[static_cast<int>(kind)];
  const auto backward = std::array{softmax_backward, log_softmax_backward, softmin_backward}[static_cast<int>(kind)];
  const DType type = setting.dtype(problem, "type");
  const Dims shape = row_shape(problem);
  if (!is_backward(problem)) {
    Workload workload = streaming({setting.input("x", type, shape, 0), {"y", type, shape}}, 5);
    workload.job = [=](const Site& site, const Views& v) { return Job{[=] { forward(site.stream, v[1], v[0], {}); }}; };
    workload.reference = std::bind_front(forward_reference, kind);
    return workload;
  }
  Workload workload =
      streaming({setting.input("y", type, shape, 0), setting.input("dy", type, shape, 1), {"dx", type, shape}}, 4);
  workload.derive_inputs = [=](const Stream& stream, const Views& v) { forward(stream, v[0], v[0], {}); };
  workload.job = [=](const Site& site, const Views& v) {
    return Job{[=] { backward(site.stream, v[2], v[1], v[0], {}); }};
  };
  workload.reference = std::bind_front(backward_reference, kind);
  return workload;
}

/// The tensors are the logits, the labels, the losses or their gradients, and in the backward pass its result.
Reference cross_entropy_reference(const HostTensors& tensors) {
  const HostTensor& logits = tensors[0];
  Reference reference;
  for (const std::int64_t row : sampled_rows(logits)) {
    const Logarithms logarithms(row_of(logits, row), working_epsilon(logits.dtype()));
    const auto label = static_cast<std::int64_t>(tensors[1][row]);
    if (tensors.size() == 3) reference.push_back({2, row, -logarithms.values[label], logarithms.slack});
    for (std::int64_t column = 0; tensors.size() > 3 && column < logits.shape()[1]; ++column) {
      Expected gradient = logarithms.probability(3, logits.offset({row, column}), column);
      gradient.value = (gradient.value - (column == label ? 1 : 0)) * tensors[2][row];
      gradient.slack = gradient.slack * std::abs(tensors[2][row]) +
                       4 * working_epsilon(logits.dtype()) * std::abs(gradient.value) + 0x1p-126;
      reference.push_back(gradient);
    }
  }
  return reference;
}

Workload make_cross_entropy(const Problem& problem, const Setting& setting) {
  const DType type = setting.dtype(problem, "type");
  const DType loss_type = type == f64 ? f64 : f32;
  const Dims shape = row_shape(problem);
  const auto set_labels = [shape, seed = setting.options.seed + 1](const Stream& stream, const TensorView& labels) {
    fill(stream, labels, Distribution::uniform(0, static_cast<double>(shape[1] - 1), 0), seed);
  };
  std::vector<Buffer> buffers = {setting.input("logits", type, shape, 0), {"labels", i64, {shape[0]}, set_labels}};
  const bool backward = is_backward(problem);
  buffers.push_back(backward ? setting.input("dlosses", loss_type, {shape[0]}, 2)
                             : Buffer{"losses", loss_type, {shape[0]}});
  if (backward) buffers.push_back({"dlogits", type, shape});
  Workload workload = streaming(buffers, backward ? 6 : 4);
  workload.job = [=](const Site& site, const Views& v) {
    if (backward) return Job{[=] { cross_entropy_backward(site.stream, v[3], v[2], v[0], v[1]); }};
    return Job{[=] { cross_entropy(site.stream, v[2], v[0], v[1]); }};
  };
  workload.reference = cross_entropy_reference;
  return workload;
}

}  // namespace

std::vector<Operation> softmax_operations() {
  return {{"softmax", "Of each row", row_arguments(), std::bind_front(make_softmax, Kind::Softmax)},
          {"log_softmax", "Of each row", row_arguments(), std::bind_front(make_softmax, Kind::Logarithm)},
          {"softmin", "Of each row", row_arguments(), std::bind_front(make_softmax, Kind::Softmin)},
          {"cross_entropy", "Of each row of logits, with random labels", row_arguments(), make_cross_entropy}};
}

}  // namespace tw::profile
