#include "rows/reference.hpp"

#include <cmath>

namespace tw::test::reference {
namespace {

using Term = std::function<double(std::size_t)>;

double sum(std::size_t length, const Term& term) {
  long double total = 0;
  for (std::size_t i = 0; i < length; ++i) total += term(i);
  return static_cast<double>(total);
}

double mean(const Row& like, const Term& term) { return sum(like.size(), term) / static_cast<double>(like.size()); }

/// With zeros after `length`.
Row row_of(const Row& like, std::size_t length, const Term& element) {
  Row row(like.size());
  for (std::size_t i = 0; i < length; ++i) row[i] = element(i);
  return row;
}

std::pair<double, double> center_and_scale(const Row& x, double eps, bool centers) {
  const double center = centers ? mean(x, [&](auto i) { return x[i]; }) : 0;
  return {center, 1 / std::sqrt(mean(x, [&](auto i) { return (x[i] - center) * (x[i] - center); }) + eps)};
}

double target(const Row& logits, std::size_t i, std::int64_t label, double smoothing) {
  return (static_cast<std::int64_t>(i) == label ? 1 - smoothing : 0) + smoothing / static_cast<double>(logits.size());
}

}  // namespace

Row softmax(const Row& x, double scale, std::size_t length, bool logarithmic) {
  double top = -std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < length; ++i) top = std::fmax(top, x[i] * scale);
  const double total = sum(length, [&](auto i) { return std::exp(x[i] * scale - top); });
  return row_of(x, length, [&](auto i) {
    return logarithmic ? x[i] * scale - top - std::log(total) : std::exp(x[i] * scale - top) / total;
  });
}

Row softmax_backward(const Row& dy, const Row& y, double scale, std::size_t length, bool logarithmic) {
  const double total = sum(length, [&](auto i) { return logarithmic ? dy[i] : dy[i] * y[i]; });
  return row_of(y, length, [&](auto i) {
    return scale * (logarithmic ? dy[i] - std::exp(y[i]) * total : y[i] * (dy[i] - total));
  });
}

Row normalized(const Row& x, double eps, bool centers) {
  const auto moments = center_and_scale(x, eps, centers);
  return row_of(x, x.size(), [&](auto i) { return (x[i] - moments.first) * moments.second; });
}

Row norm_backward(const Row& dy, const Row& x, const Row& weight, double eps, bool centers) {
  const Row unit = normalized(x, eps, centers);
  const double scale = center_and_scale(x, eps, centers).second;
  const double level = centers ? mean(x, [&](auto i) { return dy[i] * weight[i]; }) : 0;
  const double slope = mean(x, [&](auto i) { return dy[i] * weight[i] * unit[i]; });
  return row_of(x, x.size(), [&](auto i) { return (dy[i] * weight[i] - level - unit[i] * slope) * scale; });
}

double cross_entropy(const Row& logits, std::int64_t label, double smoothing) {
  const Row logs = softmax(logits, 1, logits.size(), true);
  return -sum(logits.size(), [&](auto i) { return target(logits, i, label, smoothing) * logs[i]; });
}

Row cross_entropy_backward(double dloss, const Row& logits, std::int64_t label, double smoothing) {
  const Row shares = softmax(logits, 1, logits.size(), false);
  return row_of(logits, logits.size(),
                [&](auto i) { return dloss * (shares[i] - target(logits, i, label, smoothing)); });
}

}  // namespace tw::test::reference
