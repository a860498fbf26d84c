#include "profile/operations/attention.hpp"

#include "support/bits.hpp"

namespace tw::profile {
namespace {

const std::vector<int> kTokensFirst = {0, 2, 1, 3};

/// Packed sequences have 1/4 to 7/4 of the mean length. Neighbours make up for each other.
std::vector<TokenRange> ranges_of(std::int64_t batches, std::int64_t mean, bool is_packed) {
  std::vector<TokenRange> ranges;
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    const bool has_partner = (batch ^ 1) < batches;
    const std::int64_t shift = has_partner ? mean * (3 - batch / 2 % 4) / 4 : 0;
    const TokenRange packed =
        batch % 2 == 0 ? TokenRange{0, batch * mean, mean - shift} : TokenRange{0, batch * mean - shift, mean + shift};
    ranges.push_back(is_packed ? packed : TokenRange{batch, 0, mean});
  }
  return ranges;
}

Buffer starts_of(std::string name, const std::vector<TokenRange>& ranges) {
  std::vector<int> starts = {0};
  for (const TokenRange& range : ranges) starts.push_back(static_cast<int>(range.first + range.count));
  return {std::move(name), i32, {std::ssize(starts)}, [starts](const Stream& stream, const TensorView& tensor) {
            tensor.write(stream, starts.data(), starts.size() * sizeof(int));
          }};
}

/// The buffers as the library takes them.
struct Call {
  Call(const AttentionSpec& its_spec, const Views& its_views)
      : spec(its_spec), views(its_views), options(spec.options) {
    const auto optional = [&](int buffer) { return buffer >= 0 ? std::optional(views[buffer]) : std::nullopt; };
    options.sinks = optional(spec.sinks);
    options.query_starts = optional(spec.query_starts);
    options.key_starts = optional(spec.key_starts);
    options.page_table = optional(spec.page_table);
    if (spec.is_backward()) options.log_sum_exp = of_queries(spec.log_sum_exp).select(-1, 0);
  }

  TensorView of_queries(int buffer) const { return unpacked(views[buffer], spec.query_starts >= 0); }
  TensorView of_keys(int buffer) const {
    const Dims& shape = views[buffer].shape();
    if (spec.page == 0) return unpacked(views[buffer], spec.key_starts >= 0);
    return views[buffer].transpose(1, 2).reshape({-1, spec.page, shape[1], shape[3]}).transpose(1, 2);
  }
  static TensorView unpacked(const TensorView& view, bool is_packed) {
    return is_packed ? view.select(0, 0).transpose(0, 1) : view;
  }

  const AttentionSpec& spec;
  const Views& views;
  AttentionOptions options;
  TensorView o = of_queries(spec.o), q = of_queries(spec.q), k = of_keys(spec.k);
  TensorView v = spec.v >= 0 ? of_keys(spec.v) : k.slice(-1, 0, spec.value_features);
};

Job job_of(const AttentionSpec& spec, const Site& site, const Views& views) {
  const Call call(spec, views);
  const TensorView o = call.o, q = call.q, k = call.k, v = call.v;
  AttentionOptions options = call.options;
  if (!spec.is_backward()) {
    options.workspace = site.workspace(attention_workspace(site.stream.device(), q, k, v, options));
    return {[=] { attention(site.stream, o, q, k, v, options); }};
  }
  options.workspace = site.workspace(attention_backward_workspace(site.stream.device(), q, k, v, options));
  const AttentionGradients gradients{call.of_queries(spec.dq), call.of_keys(spec.dk), call.of_keys(spec.dv)};
  return {
      [=, d_o = call.of_queries(spec.d_o)] { attention_backward(site.stream, gradients, d_o, o, q, k, v, options); }};
}

AttentionOptions options_of(const Problem& problem) {
  const auto side = [&](const char* name) {
    return problem.has(name) ? std::optional(problem.integer(name)) : std::nullopt;
  };
  return {.causal = problem.is_on("causal"),
          .window = {side("window_left"), side("window_right")},
          .softcap = problem.has("softcap") ? std::optional(problem.real("softcap")) : std::nullopt,
          .score = problem.text("score"),
          .mask = problem.text("mask"),
          .dropout = problem.real("dropout"),
          .seed = 1,
          .score_buffer_bytes = static_cast<std::size_t>(problem.integer("score_buffer_bytes"))};
}

std::vector<Buffer> place_buffers(const Problem& problem, const Setting& setting, AttentionSpec& spec) {
  const DType type = setting.dtype(problem, "type"), key_type = setting.dtype(problem, "key_type", type);
  const std::int64_t batches = problem.integer("batch"), heads = problem.integer("heads");
  const std::int64_t key_heads = problem.integer("key_heads", heads), features = problem.integer("features");
  const std::int64_t queries = problem.integer("queries"), keys = problem.integer("keys", queries);
  const bool packs_queries = problem.is_on("packed"), packs_keys = packs_queries && spec.page == 0;
  const bool backward = is_backward(problem);
  if (heads % key_heads != 0) throw CallError("'key_heads' must divide 'heads'");
  if (spec.page > 0 && keys % spec.page != 0) throw CallError("'page' must divide 'keys'");
  if (backward && (spec.page > 0 || size_of(key_type) == 1)) throw Unsupported("pages and fp8 have no backward pass");
  spec.queries = ranges_of(batches, queries, packs_queries);
  spec.keys = ranges_of(batches, keys, packs_keys);

  std::vector<Buffer> buffers;
  const auto place = [&](Buffer buffer) {
    buffers.push_back(std::move(buffer));
    return count(buffers) - 1;
  };
  const auto add = [&](const char* name, DType own, bool is_of_keys, std::int64_t width, bool is_input) {
    const bool is_packed = is_of_keys ? packs_keys : packs_queries;
    const Dims shape = {is_packed ? 1 : batches, is_of_keys ? key_heads : heads,
                        (is_of_keys ? keys : queries) * (is_packed ? batches : 1), width};
    Buffer buffer = is_input ? setting.input(name, own, shape, count(buffers)) : Buffer{name, own, shape};
    if (is_packed || (is_of_keys && spec.page > 0)) buffer.order = kTokensFirst;
    return place(buffer);
  };
  spec.q = add("q", type, false, features, true);
  spec.k = add("k", key_type, true, features, true);
  if (!problem.is_on("latent")) spec.v = add("v", key_type, true, spec.value_features, true);
  spec.o = add("o", type, false, spec.value_features, backward);
  if (problem.is_on("sinks")) spec.sinks = place(setting.input("sinks", f32, {heads}, count(buffers)));
  if (packs_queries) spec.query_starts = place(starts_of("query_starts", spec.queries));
  if (packs_keys) spec.key_starts = place(starts_of("key_starts", spec.keys));
  if (spec.page > 0) {
    const auto in_order = [](const Stream& stream, const TensorView& table) {
      fill(stream, table, Distribution::sequential(0, 1));
    };
    spec.page_table = place({"page_table", i32, {batches, keys / spec.page}, in_order});
  }
  if (!backward) return buffers;
  spec.log_sum_exp = add("log_sum_exp", f32, false, 1, true);
  spec.d_o = add("do", type, false, spec.value_features, true);
  spec.dq = add("dq", type, false, features, false);
  spec.dk = add("dk", key_type, true, features, false);
  spec.dv = add("dv", key_type, true, spec.value_features, false);
  return buffers;
}

/// How many pairs of a query and a key lie in the window.
double pairs_in(const AttentionSpec& spec) {
  double pairs = 0;
  for (std::size_t sequence = 0; sequence < spec.queries.size(); ++sequence) {
    for (std::int64_t query = 0; query < spec.queries[sequence].count; ++query) {
      const auto [first, end] = spec.window_of(sequence, query);
      pairs += static_cast<double>(end - first);
    }
  }
  return pairs;
}

Workload make_attention(const Problem& problem, const Setting& setting) {
  const std::int64_t features = problem.integer("features");
  AttentionSpec spec{.options = options_of(problem),
                     .value_features = problem.integer("value_features", features),
                     .page = problem.integer("page")};
  if (problem.is_on("latent") && spec.value_features > features) {
    throw CallError("with 'latent', 'value_features' must be at most 'features'");
  }
  Workload workload = streaming(place_buffers(problem, setting, spec), 0);
  const Buffer &q = workload.buffers[spec.q], &k = workload.buffers[spec.k];
  // The library's checks come before the count, which takes as long as the sequences are.
  const Views imagined = imagined_views(setting.device, workload.buffers);
  const Call trial(spec, imagined);
  attention_workspace(setting.device, trial.q, trial.k, trial.v, trial.options);
  // Two products forward, and five backward, as is the custom.
  const std::int64_t width =
      spec.is_backward() ? 3 * features + 2 * spec.value_features : features + spec.value_features;
  workload.flops = 2 * pairs_in(spec) * static_cast<double>(q.shape[1] * width);
  workload.multiplied_as = ElementType::of(q.dtype);
  workload.choices.insert(workload.choices.end(),
                          {{"key_heads", std::to_string(k.shape[1])},
                           {"keys", std::to_string(problem.integer("keys", problem.integer("queries")))}});
  workload.derive_inputs = [spec](const Stream& stream, const Views& views) {
    const Call call(spec, views);
    if (spec.is_backward()) attention(stream, call.o, call.q, call.k, call.v, call.options);
  };
  workload.job = std::bind_front(job_of, spec);
  workload.reference = std::bind_front(attention_reference, spec);
  return workload;
}

}  // namespace

std::pair<std::int64_t, std::int64_t> AttentionSpec::window_of(std::size_t sequence, std::int64_t query) const {
  const std::int64_t length = keys[sequence].count, own = query + length - queries[sequence].count;
  const std::int64_t everything = length + queries[sequence].count;
  const auto side = [&](const std::optional<std::int64_t>& given) {
    return std::min(given.value_or(everything), everything);
  };
  return {std::clamp<std::int64_t>(own - side(options.window.left), 0, length),
          std::clamp<std::int64_t>(own + 1 + (options.causal ? 0 : side(options.window.right)), 0, length)};
}

std::vector<Operation> attention_operations() {
  using Kind = Argument::Kind;
  return {{"attention",
           "softmax(q k^T / sqrt(features)) v",
           {size_argument("queries", 1024, "Tokens that ask"),
            {"keys", Kind::Integer, "", "Tokens that answer; as many"},
            size_argument("features", 64, "Of a head"),
            {"value_features", Kind::Integer, "", "Of a value; as many"},
            size_argument("heads", 8, "Of the queries"),
            {"key_heads", Kind::Integer, "", "Of the keys; as many"},
            size_argument("batch", 1, "Sequences"),
            type_argument("type", "f16, bf16 or f32"),
            {"key_type", Kind::Tensor, "", "Of the keys and values, which may be fe4m3 or fe5m2; type"},
            {"causal", Kind::Boolean, "false", "A query sees no later key"},
            {.name = "window_left", .help = "The keys that a query sees before its own; all", .least = 0},
            {.name = "window_right", .help = "Those after it; all", .least = 0},
            {"softcap", Kind::Real, "", "The bound on a score"},
            {"sinks", Kind::Boolean, "false", "Each head has a logit that joins the denominator"},
            {"score", Kind::Text, "", "An expression of score, batch, head, query and key"},
            {"mask", Kind::Text, "", "An expression of batch, head, query and key"},
            {"dropout", Kind::Real, "0", "The share of the weights that are dropped"},
            {"packed", Kind::Boolean, "false", "Sequences are packed, with 1/4 to 7/4 of the tokens each"},
            {"page", Kind::Integer, "", "The keys of a page; no pages"},
            {"latent", Kind::Boolean, "false", "The values are the first features of the keys"},
            {.name = "score_buffer_bytes", .help = "Room for a backward pass of five products; none", .least = 0},
            pass_argument()},
           make_attention}};
}

}  // namespace tw::profile
