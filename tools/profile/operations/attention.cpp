#include "tilewright/attention.hpp"

#include <numeric>

#include "profile/operations/rows.hpp"

namespace tw::profile {
namespace {

// The buffers. A forward pass has the first four.
enum { kQ, kK, kV, kO, kLogSumExp, kDo, kDq, kDk, kDv };

constexpr std::int64_t kSampledHeads = 4;
constexpr std::int64_t kSampledTokens = 24;

using Lines = std::vector<Line>;

double dot(const Line& a, const Line& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

/// One query head, with its keys and values.
class Head {
 public:
  Head(const HostTensors& tensors, bool causal, std::int64_t batch, std::int64_t head)
      : tensors_(tensors),
        causal_(causal),
        batch_(batch),
        head_(head),
        key_head_(head / (tensors[kQ].shape()[1] / tensors[kK].shape()[1])),
        q_(tokens_of(kQ, head)),
        k_(tokens_of(kK, key_head_)),
        v_(tokens_of(kV, key_head_)),
        scale_(1 / std::sqrt(static_cast<double>(q_[0].size()))) {
    if (tensors.size() > kDo) std::tie(o_, do_) = std::pair(tokens_of(kO, head), tokens_of(kDo, head));
  }

  void add_output(std::int64_t query, std::vector<Sum>& sums) const {
    Line weights(visible_keys(query));
    for (std::size_t key = 0; key < weights.size(); ++key) weights[key] = scale_ * dot(q_[query], k_[key]);
    const double most = weights.empty() ? 0 : std::ranges::max(weights);
    double total = 0;
    for (double& weight : weights) total += weight = std::exp(weight - most);
    for (std::size_t key = 0; key < weights.size(); ++key) add(sums, weights[key] / total, v_[key]);
  }

  void add_query_gradient(std::int64_t query, std::vector<Sum>& sums) const {
    for (std::int64_t key = 0; key < visible_keys(query); ++key) add_score_gradient(sums, query, key, k_[key]);
  }

  void add_key_gradients(std::int64_t key, std::vector<Sum>& of_key, std::vector<Sum>& of_value) const {
    for (std::int64_t query = 0; query < std::ssize(q_); ++query) {
      if (key >= visible_keys(query)) continue;
      add_score_gradient(of_key, query, key, q_[query]);
      add(of_value, probability(query, key), do_[query]);
    }
  }

  /// The error of a term, as a share of it: probabilities are rounded to the tensors' type, and scores are sums in f32.
  double term_epsilon() const {
    const auto longest = [](const Lines& lines) {
      double squares = 0;
      for (const Line& line : lines) squares = std::max(squares, dot(line, line));
      return std::sqrt(squares);
    };
    return epsilon_of(tensors_[kQ].dtype()) + 8 * epsilon_of(f32) * (1 + scale_ * longest(q_) * longest(k_));
  }

 private:
  Lines tokens_of(int buffer, std::int64_t head) const {
    const HostTensor& tensor = tensors_[buffer];
    Lines lines;
    for (std::int64_t token = 0; token < tensor.shape()[2]; ++token)
      lines.push_back(tensor.line(tensor.offset({batch_, head, token}), 1, tensor.shape()[3]));
    return lines;
  }

  std::int64_t visible_keys(std::int64_t query) const {
    return causal_ ? std::max<std::int64_t>(0, query + 1 + std::ssize(k_) - std::ssize(q_)) : std::ssize(k_);
  }

  double probability(std::int64_t query, std::int64_t key) const {
    return std::exp(scale_ * dot(q_[query], k_[key]) - tensors_[kLogSumExp].at({batch_, head_, query}));
  }

  /// Its two halves may cancel, so each is a term of its own.
  void add_score_gradient(std::vector<Sum>& sums, std::int64_t query, std::int64_t key, const Line& line) const {
    const double weight = scale_ * probability(query, key);
    add(sums, weight * dot(do_[query], v_[key]), line);
    add(sums, -weight * dot(do_[query], o_[query]), line);
  }

  static void add(std::vector<Sum>& sums, double weight, const Line& line) {
    sums.resize(line.size());
    for (std::size_t feature = 0; feature < line.size(); ++feature) sums[feature].add(weight * line[feature]);
  }

  const HostTensors& tensors_;
  bool causal_;
  std::int64_t batch_, head_, key_head_;
  Lines q_, k_, v_, o_, do_;
  double scale_;
};

/// The sampled tokens of one key head, and of the query heads that share it.
void add_group(const HostTensors& tensors, bool causal, std::int64_t batch, std::int64_t key_head,
               Reference& reference) {
  const bool backward = tensors.size() > kDo;
  const std::int64_t features = tensors[kQ].shape()[3], sharers = tensors[kQ].shape()[1] / tensors[kK].shape()[1];
  double epsilon = 0;
  const auto expect = [&](std::size_t buffer, std::int64_t head, std::int64_t token, std::vector<Sum> sums) {
    sums.resize(features);
    for (std::int64_t i = 0; i < features; ++i) {
      // A weight that is small enough is subnormal in f16, and then keeps fewer bits.
      const double underflow = tensors[kQ].dtype() == f16 ? 0x1p-22 * std::sqrt(sums[i].terms) : 0;
      reference.push_back({buffer, tensors[buffer].offset({batch, head, token, i}), sums[i].total,
                           sums[i].slack_of_terms(epsilon) + sums[i].slack_of_additions(epsilon_of(f32)) + underflow});
    }
  };
  const std::vector<std::int64_t> keys =
      backward ? sample(tensors[kK].shape()[2], kSampledTokens) : std::vector<std::int64_t>();
  std::vector<std::vector<Sum>> of_keys(keys.size()), of_values(keys.size());
  for (const std::int64_t sharer : sample(sharers, backward ? sharers : 2)) {
    const Head head(tensors, causal, batch, key_head * sharers + sharer);
    epsilon = std::max(epsilon, head.term_epsilon());
    for (const std::int64_t query : sample(tensors[kQ].shape()[2], kSampledTokens)) {
      std::vector<Sum> sums;
      backward ? head.add_query_gradient(query, sums) : head.add_output(query, sums);
      expect(backward ? kDq : kO, key_head * sharers + sharer, query, sums);
    }
    for (std::size_t i = 0; i < keys.size(); ++i) head.add_key_gradients(keys[i], of_keys[i], of_values[i]);
  }
  for (std::size_t i = 0; i < keys.size(); ++i) {
    expect(kDk, key_head, keys[i], of_keys[i]);
    expect(kDv, key_head, keys[i], of_values[i]);
  }
}

Reference attention_reference(bool causal, const HostTensors& tensors) {
  const Dims& shape = tensors[kK].shape();
  Reference reference;
  for (const std::int64_t index : sample(shape[0] * shape[1], kSampledHeads))
    add_group(tensors, causal, index / shape[1], index % shape[1], reference);
  return reference;
}

Job job_of(bool causal, const Site& site, const Views& v) {
  AttentionOptions options{.causal = causal};
  if (v.size() <= kDo) {
    options.workspace = site.workspace(attention_workspace(site.stream.device(), v[kQ], v[kK], v[kV], options));
    return {[=] { attention(site.stream, v[kO], v[kQ], v[kK], v[kV], options); }};
  }
  options.log_sum_exp = v[kLogSumExp];
  options.workspace = site.workspace(attention_backward_workspace(site.stream.device(), v[kQ], v[kK], v[kV], options));
  return {[=] {
    attention_backward(site.stream, {v[kDq], v[kDk], v[kDv]}, v[kDo], v[kO], v[kQ], v[kK], v[kV], options);
  }};
}

/// How many pairs of a query and a key count.
double pairs_of(double queries, double keys, bool causal) {
  const double diagonal = std::min(queries, keys);
  return causal ? diagonal * keys - diagonal * (diagonal - 1) / 2 : queries * keys;
}

Workload make_attention(const Problem& problem, const Setting& setting) {
  const DType type = setting.dtype(problem, "type");
  const Dims q = {problem.integer("batch"), problem.integer("heads"), problem.integer("queries"),
                  problem.integer("features")};
  const Dims k = {q[0], problem.integer("key_heads", q[1]), problem.integer("keys", q[2]), q[3]};
  if (q[1] % k[1] != 0) throw CallError("'key_heads' must divide 'heads'");
  const bool causal = problem.is_on("causal"), backward = is_backward(problem);
  std::vector<Buffer> buffers = {setting.input("q", type, q, 0), setting.input("k", type, k, 1),
                                 setting.input("v", type, k, 2),
                                 backward ? setting.input("o", type, q, 3) : Buffer{"o", type, q}};
  if (backward) {
    buffers.insert(buffers.end(), {setting.input("log_sum_exp", f32, {q[0], q[1], q[2]}, 4),
                                   setting.input("do", type, q, 5),
                                   {"dq", type, q},
                                   {"dk", type, k},
                                   {"dv", type, k}});
  }
  // Two products forward, and five backward, as is the custom.
  const auto queries = static_cast<double>(q[2]);
  Workload workload =
      streaming(buffers, (backward ? 10 : 4) * pairs_of(queries, static_cast<double>(k[2]), causal) / queries);
  workload.multiplied_as = ElementType::of(type);
  workload.choices.insert(workload.choices.end(),
                          {{"key_heads", std::to_string(k[1])}, {"keys", std::to_string(k[2])}});
  workload.derive_inputs = [=](const Stream& stream, const Views& v) {
    if (backward) attention(stream, v[kO], v[kQ], v[kK], v[kV], {.causal = causal, .log_sum_exp = v[kLogSumExp]});
  };
  workload.job = std::bind_front(job_of, causal);
  workload.reference = std::bind_front(attention_reference, causal);
  return workload;
}

}  // namespace

std::vector<Operation> attention_operations() {
  using Kind = Argument::Kind;
  return {{"attention",
           "softmax(q k^T / sqrt(features)) v",
           {size_argument("queries", 1024, "Tokens that ask"),
            {"keys", Kind::Integer, "", "Tokens that answer; as many"},
            size_argument("features", 64, "Of a head"),
            size_argument("heads", 8, "Of the queries"),
            {"key_heads", Kind::Integer, "", "Of the keys; as many"},
            size_argument("batch", 1, "Sequences"),
            type_argument("type", "f16, bf16 or f32"),
            {"causal", Kind::Boolean, "false", "A query sees no later key"},
            pass_argument()},
           make_attention}};
}

}  // namespace tw::profile
