#include "network/attention_reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tw::test {
namespace {

using Rows = std::vector<std::vector<double>>;

Rows rows_of(const Tensor4& tensor, std::int64_t batch, std::int64_t head) {
  Rows rows(tensor.extent(2));
  for (std::int64_t token = 0; token < tensor.extent(2); ++token) {
    for (std::int64_t i = 0; i < tensor.extent(3); ++i) rows[token].push_back(tensor(batch, head, token, i));
  }
  return rows;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_to_row(std::vector<double>& matrix, std::size_t row, double factor, const std::vector<double>& values) {
  for (std::size_t i = 0; i < values.size(); ++i) matrix[row * values.size() + i] += factor * values[i];
}

std::vector<double> weights_of(const std::vector<double>& query, const Rows& keys, std::int64_t seen, double scale) {
  std::vector<double> weights;
  for (std::int64_t n = 0; n < seen; ++n) weights.push_back(scale * dot(query, keys[n]));
  const double top = weights.empty() ? 0 : *std::max_element(weights.begin(), weights.end());
  for (double& weight : weights) weight = std::exp(weight - top);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

}  // namespace

AttentionReference::AttentionReference(const Tensor4& q, const Tensor4& k, const Tensor4& v, const Tensor4& d_o,
                                       bool causal, double scale, const std::vector<int>& lengths)
    : o(d_o.view().size()), dq(q.view().size()), dk(k.view().size()), dv(v.view().size()) {
  const std::int64_t heads = q.extent(1);
  for (std::int64_t place = 0; place < q.extent(0) * heads; ++place) {
    const std::int64_t batch = place / heads;
    const std::int64_t key_head = place % heads / (heads / k.extent(1));
    const std::int64_t first_key = (batch * k.extent(1) + key_head) * k.extent(2);
    const std::int64_t length =
        lengths.empty() ? k.extent(2) : std::clamp<std::int64_t>(lengths[batch], 0, k.extent(2));
    const Rows queries = rows_of(q, batch, place % heads);
    const Rows slopes = rows_of(d_o, batch, place % heads);
    const Rows keys = rows_of(k, batch, key_head);
    const Rows values = rows_of(v, batch, key_head);
    for (std::int64_t m = 0; m < q.extent(2); ++m) {
      const std::int64_t row = place * q.extent(2) + m;
      const std::vector<double> weights =
          weights_of(queries[m], keys, causal ? m + 1 + length - q.extent(2) : length, scale);
      std::vector<double> d_weights;
      for (std::size_t n = 0; n < weights.size(); ++n) d_weights.push_back(dot(slopes[m], values[n]));
      const double mean = dot(weights, d_weights);
      for (std::size_t n = 0; n < weights.size(); ++n) {
        const double d_score = scale * weights[n] * (d_weights[n] - mean);
        add_to_row(o, row, weights[n], values[n]);
        add_to_row(dq, row, d_score, keys[n]);
        add_to_row(dk, first_key + n, d_score, queries[m]);
        add_to_row(dv, first_key + n, weights[n], slopes[m]);
      }
    }
  }
}

}  // namespace tw::test
