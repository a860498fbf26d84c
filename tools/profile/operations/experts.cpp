#include "tilewright/experts.hpp"

#include "profile/operations/packed_weights.hpp"
#include "profile/operations/rows.hpp"

namespace tw::profile {
namespace {

enum Role { kX, kChosen, kShares, kY };

constexpr int kScaleBlock = 128;
constexpr std::int64_t kSampledTokens = 4;

std::function<void(const Stream&, const TensorView&)> filled(const Distribution& from, std::uint64_t seed) {
  return [=](const Stream& stream, const TensorView& tensor) { fill(stream, tensor, from, seed); };
}

/// `w_in` or `w_out`, of any kind.
class ExpertWeights {
 public:
  ExpertWeights(const Problem& problem, const std::string& name, DType type, std::int64_t outputs, std::int64_t inputs,
                std::uint64_t seed, std::vector<Buffer>& buffers)
      : is_fp8_(problem.text("weights") == "fp8"), first_(buffers.size()) {
    const std::int64_t experts = problem.integer("experts");
    if (!is_fp8_ && problem.text("weights") != "plain") {
      packed_.emplace(problem.text("weights"), problem.integer("group"), Dims{experts}, inputs, outputs);
      packed_->add_to(buffers, name, seed);
      return;
    }
    buffers.push_back(
        {name, is_fp8_ ? e4m3 : type, {experts, outputs, inputs}, filled(Distribution::gaussian(0, 1), seed)});
    if (!is_fp8_) return;
    buffers.push_back({name + "_scale",
                       f32,
                       {experts, cdiv(outputs, kScaleBlock), cdiv(inputs, kScaleBlock)},
                       filled(Distribution::uniform(0.5, 1), seed)});
  }

  bool is_fp8() const { return is_fp8_; }
  const std::optional<PackedBuffers>& packed() const { return packed_; }
  const TensorView& matrices(const Views& views) const { return views[first_]; }
  std::optional<TensorView> scales(const Views& views) const {
    return is_fp8_ ? std::optional(views[first_ + 1]) : std::nullopt;
  }

  Line row(const HostTensors& tensors, std::int64_t expert, std::int64_t output) const {
    if (packed_) return packed_->column(tensors, expert, output);
    const HostTensor& all = tensors[first_];
    Line line = all.line(all.offset({expert, output}), 1, all.shape()[2]);
    for (std::int64_t i = 0; is_fp8_ && i < std::ssize(line); ++i)
      line[i] *= tensors[first_ + 1].at({expert, output / kScaleBlock, i / kScaleBlock});
    return line;
  }

 private:
  bool is_fp8_;
  std::size_t first_;
  std::optional<PackedBuffers> packed_;
};

/// A value, and how far the device's may be from it.
struct Rough {
  double value = 0;
  double slack = 0;
};

Rough product_of(const ExpertWeights& weights, const Line& row, const Line& values) {
  const Sum sum = Sum::of_products(row, values);
  return {sum.total, sum.slack_of_additions(working_epsilon(f32)) +
                         (weights.is_fp8() ? sum.slack_of_terms(epsilon_of(e4m3) / 2) : 0)};
}

/// What one expert gives for one token, at those features.
std::vector<Rough> through_expert(const ExpertWeights& w_in, const ExpertWeights& w_out, const HostTensors& tensors,
                                  std::int64_t token, std::int64_t expert, std::int64_t hidden,
                                  const std::vector<std::int64_t>& features) {
  constexpr double kSteepestSilu = 1.1;
  const double epsilon = epsilon_of(tensors[kX].dtype());
  const Line x = row_of(tensors[kX], token);
  Line values(hidden), slacks(hidden);
  for (std::int64_t i = 0; i < hidden; ++i) {
    const Rough gate = product_of(w_in, w_in.row(tensors, expert, i), x);
    const Rough up = product_of(w_in, w_in.row(tensors, expert, hidden + i), x);
    const double opening = gate.value / (1 + std::exp(-gate.value));
    values[i] = opening * up.value;
    slacks[i] = kSteepestSilu * gate.slack * (std::abs(up.value) + up.slack) + std::abs(opening) * up.slack +
                (epsilon + 16 * working_epsilon(f32)) * std::abs(values[i]);
  }
  std::vector<Rough> results;
  for (const std::int64_t feature : features) {
    const Line row = w_out.row(tensors, expert, feature);
    Rough& result = results.emplace_back(product_of(w_out, row, values));
    result.slack += 2 * std::sqrt(Sum::of_products(row, slacks).squares) + epsilon * std::abs(result.value);
  }
  return results;
}

Reference experts_reference(const ExpertWeights& w_in, const ExpertWeights& w_out, std::int64_t hidden,
                            const HostTensors& tensors) {
  const HostTensor& y = tensors[kY];
  const std::vector<std::int64_t> features = sample(y.shape()[1], 256);
  Reference reference;
  for (const std::int64_t token : sample(y.shape()[0], kSampledTokens)) {
    const std::size_t first = reference.size();
    for (const std::int64_t feature : features) reference.push_back({kY, y.offset({token, feature})});
    for (std::int64_t slot = 0; slot < tensors[kChosen].shape()[1]; ++slot) {
      const auto expert = static_cast<std::int64_t>(tensors[kChosen].at({token, slot}));
      const double share = tensors[kShares].at({token, slot});
      const std::vector<Rough> results = through_expert(w_in, w_out, tensors, token, expert, hidden, features);
      for (std::size_t i = 0; i < results.size(); ++i) {
        reference[first + i].value += share * results[i].value;
        reference[first + i].slack += share * results[i].slack;
      }
    }
  }
  return reference;
}

Workload make_experts(const Problem& problem, const Setting& setting) {
  const std::int64_t tokens = problem.integer("tokens"), features = problem.integer("features");
  const std::int64_t hidden = problem.integer("hidden"), slots = problem.integer("slots");
  const auto count = static_cast<double>(problem.integer("experts"));
  const DType type = setting.dtype(problem, "type");
  const std::uint64_t seed = setting.options.seed;
  // Rounding gives the two ends half as many picks, unless the range reaches almost half a step past them.
  std::vector<Buffer> buffers = {
      {"x", type, {tokens, features}},
      {"chosen", i32, {tokens, slots}, filled(Distribution::uniform(-0.49, count - 0.51, 0), seed + 1)},
      {"shares", f32, {tokens, slots}, filled(Distribution::uniform(0, 1), seed + 2)},
      {"y", type, {tokens, features}}};
  const ExpertWeights w_in(problem, "w_in", type, 2 * hidden, features, seed + 3, buffers);
  const ExpertWeights w_out(problem, "w_out", type, features, hidden, seed + 4, buffers);
  // So that `gate` and `up` are near 1.
  const double spread = 1 / (std::sqrt(features) * (w_in.packed() ? w_in.packed()->usual_size() : 1));
  buffers[kX].initialize = filled(Distribution::gaussian(0, spread), seed);

  Workload workload = streaming(std::move(buffers), 6 * static_cast<double>(hidden) * static_cast<double>(slots));
  // An expert that no token picks is not read.
  const double unread = std::pow(1 - 1 / count, static_cast<double>(tokens) * static_cast<double>(slots));
  for (const Buffer& buffer : std::span(workload.buffers).subspan(kY + 1))
    workload.bytes -= unread * buffer.size() * size_of(buffer.dtype);
  workload.multiplied_as = ElementType::of(w_in.is_fp8() ? e4m3 : type);
  workload.job = [w_in, w_out](const Site& site, const Views& v) {
    const ExpertOptions options{
        .w_in_scale = w_in.scales(v), .w_out_scale = w_out.scales(v), .scale_block = w_in.is_fp8() ? kScaleBlock : 0};
    const auto job_for = [&](const auto& first, const auto& second) {
      return Job{[=] { experts(site.stream, v[kY], v[kX], first, second, v[kChosen], v[kShares], options); }};
    };
    return w_in.packed() ? job_for(w_in.packed()->weights(v), w_out.packed()->weights(v))
                         : job_for(w_in.matrices(v), w_out.matrices(v));
  };
  workload.reference = std::bind_front(experts_reference, w_in, w_out, hidden);
  return workload;
}

}  // namespace

std::vector<Operation> expert_operations() {
  using Kind = Argument::Kind;
  Argument weights{"weights", Kind::Choice, "plain", "As the tokens, block-scaled, or packed",
                   PackedBuffers::formats()};
  weights.choices.insert(weights.choices.begin(), {"plain", "fp8"});
  return {{"experts",
           "A layer of experts, each picked at random",
           {size_argument("tokens", 1024, "Tokens"),
            size_argument("features", 1024, "Of a token"),
            size_argument("hidden", 512, "Of an expert's gate"),
            size_argument("experts", 8, "Experts"),
            size_argument("slots", 2, "Experts for each token"),
            type_argument("type", "f16, bf16 or f32"),
            weights,
            {"group", Kind::Integer, "128", "Of gptq and awq"}},
           make_experts}};
}

}  // namespace tw::profile
