#include <numeric>

#include "profile/operations/attention.hpp"
#include "profile/operations/expression.hpp"

namespace tw::profile {
namespace {

constexpr std::int64_t kSampledHeads = 4;
constexpr std::int64_t kSampledTokens = 24;

using Lines = std::vector<Line>;

double dot(const Line& a, const Line& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// A query and a key that it sees.
struct Pair {
  std::int64_t query;
  std::int64_t key;
  double score = 0;
  double slope = 0;  ///< Of the score, by the product.
};

/// One query head of one sequence, with its keys and values.
class Head {
 public:
  Head(const AttentionSpec& spec, const HostTensors& tensors, std::size_t sequence, std::int64_t head)
      : spec_(spec), tensors_(tensors), sequence_(sequence), head_(head) {
    const std::int64_t key_head = head / (tensors[spec.q].shape()[1] / tensors[spec.k].shape()[1]);
    const std::int64_t features = tensors[spec.q].shape()[3];
    q_ = tokens_of(spec.q, spec.queries, head, features);
    k_ = tokens_of(spec.k, spec.keys, key_head, features);
    v_ = tokens_of(spec.v >= 0 ? spec.v : spec.k, spec.keys, key_head, spec.value_features);
    scale_ = 1 / std::sqrt(static_cast<double>(features));
    if (!spec.is_backward()) return;
    o_ = tokens_of(spec.o, spec.queries, head, spec.value_features);
    do_ = tokens_of(spec.d_o, spec.queries, head, spec.value_features);
    lse_ = tokens_of(spec.log_sum_exp, spec.queries, head, 1);
  }

  void add_output(std::int64_t query, std::vector<Sum>& sums) const {
    const std::vector<Pair> pairs = pairs_of_query(query);
    const double sink = spec_.sinks >= 0 ? tensors_[spec_.sinks][head_] : -INFINITY;
    double most = sink;
    for (const Pair& pair : pairs) most = std::max(most, pair.score);
    double total = std::exp(sink - most);
    for (const Pair& pair : pairs) total += std::exp(pair.score - most);
    for (const Pair& pair : pairs) add(sums, std::exp(pair.score - most) / total, v_[pair.key]);
  }

  void add_query_gradient(std::int64_t query, std::vector<Sum>& sums) const {
    for (const Pair& pair : pairs_of_query(query)) add_score_gradient(sums, pair, k_[pair.key]);
  }

  void add_key_gradients(std::int64_t key, std::vector<Sum>& of_key, std::vector<Sum>& of_value) const {
    std::vector<Pair> pairs;
    for (std::int64_t query = 0; query < std::ssize(q_); ++query) {
      const auto [first, end] = spec_.window_of(sequence_, query);
      if (key >= first && key < end) pairs.push_back({query, key});
    }
    for (const Pair& pair : scored(pairs)) {
      add_score_gradient(of_key, pair, q_[pair.query]);
      add(of_value, probability(pair), do_[pair.query]);
    }
  }

  /// The error of a term, as a share of it: probabilities are rounded to the tensors' type, and scores are sums in f32.
  double term_epsilon() const {
    const auto longest = [](const Lines& lines) {
      double squares = 0;
      for (const Line& line : lines) squares = std::max(squares, dot(line, line));
      return std::sqrt(squares);
    };
    return epsilon_of(tensors_[spec_.q].dtype()) +
           8 * epsilon_of(f32) * (1 + scale_ * longest(q_) * longest(k_) + greatest_changed_score_);
  }

 private:
  Lines tokens_of(int buffer, const std::vector<TokenRange>& ranges, std::int64_t head, std::int64_t features) const {
    const HostTensor& tensor = tensors_[buffer];
    const auto [batch, first, count] = ranges[sequence_];
    Lines lines;
    for (std::int64_t token = first; token < first + count; ++token)
      lines.push_back(tensor.line(tensor.offset({batch, head, token}), 1, features));
    return lines;
  }

  std::vector<Pair> pairs_of_query(std::int64_t query) const {
    std::vector<Pair> pairs;
    for (auto [key, end] = spec_.window_of(sequence_, query); key < end; ++key) pairs.push_back({query, key});
    return scored(pairs);
  }

  Line values_of(const std::string& expression, const std::vector<Pair>& pairs, double nudge = 0) const {
    std::vector<SampledInput> inputs = {{"score", f64}, {"batch", i32}, {"head", i32}, {"query", i32}, {"key", i32}};
    for (const Pair& pair : pairs) {
      inputs[0].values.push_back(pair.score + nudge);
      inputs[1].values.push_back(static_cast<double>(sequence_));
      inputs[2].values.push_back(static_cast<double>(head_));
      inputs[3].values.push_back(static_cast<double>(pair.query + std::ssize(k_) - std::ssize(q_)));
      inputs[4].values.push_back(static_cast<double>(pair.key));
    }
    return evaluate(expression, inputs);
  }

  /// Those that are not hidden, with their scores.
  std::vector<Pair> scored(std::vector<Pair> pairs) const {
    const AttentionOptions& options = spec_.options;
    for (Pair& pair : pairs) {
      pair.score = scale_ * dot(q_[pair.query], k_[pair.key]);
      const double capped = options.softcap ? std::tanh(pair.score / *options.softcap) : 0;
      pair.slope = scale_ * (1 - capped * capped);
      if (options.softcap) pair.score = *options.softcap * capped;
    }
    if (!options.score.empty()) change_scores(pairs);
    const Line is_seen = options.mask.empty() ? Line(pairs.size(), 1) : values_of(options.mask, pairs);
    std::vector<Pair> seen;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (is_seen[i] != 0 && pairs[i].score != -INFINITY) seen.push_back(pairs[i]);
    }
    return seen;
  }

  /// The slope is a central difference, which owes nothing to the library's rules.
  void change_scores(std::vector<Pair>& pairs) const {
    constexpr double kStep = 1e-6;
    const Line changed = values_of(spec_.options.score, pairs);
    const Line above = values_of(spec_.options.score, pairs, kStep);
    const Line below = values_of(spec_.options.score, pairs, -kStep);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      pairs[i].score = changed[i];
      pairs[i].slope *= (above[i] - below[i]) / (2 * kStep);
      if (std::isfinite(changed[i])) greatest_changed_score_ = std::max(greatest_changed_score_, std::abs(changed[i]));
    }
  }

  double probability(const Pair& pair) const { return std::exp(pair.score - lse_[pair.query][0]); }

  /// Its two halves may cancel, so each is a term of its own.
  void add_score_gradient(std::vector<Sum>& sums, const Pair& pair, const Line& line) const {
    const double weight = pair.slope * probability(pair);
    add(sums, weight * dot(do_[pair.query], v_[pair.key]), line);
    add(sums, -weight * dot(do_[pair.query], o_[pair.query]), line);
  }

  static void add(std::vector<Sum>& sums, double weight, const Line& line) {
    sums.resize(line.size());
    for (std::size_t feature = 0; feature < line.size(); ++feature) sums[feature].add(weight * line[feature]);
  }

  const AttentionSpec& spec_;
  const HostTensors& tensors_;
  std::size_t sequence_;
  std::int64_t head_;
  Lines q_, k_, v_, o_, do_, lse_;
  double scale_ = 1;
  mutable double greatest_changed_score_ = 0;  ///< Of those that have been worked out.
};

/// The sampled tokens of one key head, and of the query heads that share it.
void add_group(const AttentionSpec& spec, const HostTensors& tensors, std::size_t sequence, std::int64_t key_head,
               Reference& reference) {
  const bool backward = spec.is_backward();
  const std::int64_t sharers = tensors[spec.q].shape()[1] / tensors[spec.k].shape()[1];
  const TokenRange &own_queries = spec.queries[sequence], &own_keys = spec.keys[sequence];
  // A weight that is small enough is subnormal in f16, and then keeps fewer bits.
  const bool has_f16_weights = tensors[spec.q].dtype() == f16 || size_of(tensors[spec.k].dtype()) == 1;
  double epsilon = 0;
  const auto expect = [&](std::size_t buffer, const TokenRange& range, std::int64_t head, std::int64_t token,
                          std::vector<Sum> sums) {
    sums.resize(tensors[buffer].shape()[3]);
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      const double underflow = has_f16_weights ? 0x1p-22 * std::sqrt(sums[i].terms) : 0;
      reference.push_back({buffer, tensors[buffer].offset({range.batch, head, range.first + token, i}), sums[i].total,
                           sums[i].slack_of_terms(epsilon) + sums[i].slack_of_additions(epsilon_of(f32)) + underflow});
    }
  };
  const std::vector<std::int64_t> keys =
      backward ? sample(own_keys.count, kSampledTokens) : std::vector<std::int64_t>();
  std::vector<std::vector<Sum>> of_keys(keys.size()), of_values(keys.size());
  for (const std::int64_t sharer : sample(sharers, backward ? sharers : 2)) {
    const Head head(spec, tensors, sequence, key_head * sharers + sharer);
    const std::vector<std::int64_t> queries = sample(own_queries.count, kSampledTokens);
    std::vector<std::vector<Sum>> of_queries(queries.size());
    for (std::size_t i = 0; i < queries.size(); ++i)
      backward ? head.add_query_gradient(queries[i], of_queries[i]) : head.add_output(queries[i], of_queries[i]);
    for (std::size_t i = 0; i < keys.size(); ++i) head.add_key_gradients(keys[i], of_keys[i], of_values[i]);
    epsilon = std::max(epsilon, head.term_epsilon());
    for (std::size_t i = 0; i < queries.size(); ++i)
      expect(backward ? spec.dq : spec.o, own_queries, key_head * sharers + sharer, queries[i], of_queries[i]);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    expect(spec.dk, own_keys, key_head, keys[i], of_keys[i]);
    expect(spec.dv, own_keys, key_head, keys[i], of_values[i]);
  }
}

}  // namespace

Reference attention_reference(const AttentionSpec& spec, const HostTensors& tensors) {
  if (spec.options.dropout > 0) throw Unsupported("the reference does not know which weights dropout keeps");
  const std::int64_t key_heads = tensors[spec.k].shape()[1];
  Reference reference;
  for (const std::int64_t index : sample(std::ssize(spec.keys) * key_heads, kSampledHeads))
    add_group(spec, tensors, index / key_heads, index % key_heads, reference);
  return reference;
}

}  // namespace tw::profile
