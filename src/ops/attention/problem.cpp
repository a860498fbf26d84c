#include "ops/attention/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/views.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops::attn {
namespace {

constexpr std::int64_t kMaxFeatures = 576;

/// [token, head, ...] as [1, head, token, ...].
TensorView as_one_batch(const TensorView& packed) {
  const TensorView heads_first = packed.transpose(0, 1);
  std::vector<std::int64_t> shape = {1};
  shape.insert(shape.end(), heads_first.shape().begin(), heads_first.shape().end());
  return heads_first.broadcast(shape);
}

TensorView checked_operand(const Stream& stream, const TensorView& tensor, std::string_view name,
                           std::string_view starts, std::int64_t most_features) {
  require_device(stream, tensor, name);
  const Dims& shape = tensor.shape();
  if (starts.empty() && shape.rank() != 4) {
    refuse("'{}' has the shape {}, but must be [batch, head, token, feature]", name, to_string(shape));
  }
  if (!starts.empty() && shape.rank() != 3) {
    refuse("'{}' has the shape {}, but with '{}' must be [token, head, feature]", name, to_string(shape), starts);
  }
  if (const std::int64_t features = shape[shape.rank() - 1]; features < 1 || features > most_features) {
    refuse("'{}' has {} features, but must have 1 to {}", name, features, most_features);
  }
  return starts.empty() ? tensor : as_one_batch(tensor);
}

TensorView checked_like(const Stream& stream, const TensorView& tensor, const TensorView& model, bool is_packed,
                        DType type, std::int64_t width, std::string_view name) {
  const Dims& axes = model.shape();
  std::vector<std::int64_t> shape = is_packed ? std::vector{axes[2], axes[1]} : std::vector{axes[0], axes[1], axes[2]};
  if (width > 0) shape.push_back(width);
  require_tensor(stream, tensor, type, shape, name);
  return is_packed ? as_one_batch(tensor) : tensor;
}

bool is_usual_float(DType type) { return type == f16 || type == bf16 || type == f32; }

bool is_finite_f32(double number) { return std::abs(number) <= std::numeric_limits<float>::max(); }

}  // namespace

Problem::Problem(const Stream& its_stream, const TensorView& given_q, const TensorView& given_k,
                 const TensorView& given_v, const AttentionOptions& its_options)
    : stream(its_stream),
      options(its_options),
      q(checked_operand(stream, given_q, "q", options.query_starts ? "query_starts" : "", kMaxFeatures)),
      k(checked_operand(stream, given_k, "k", options.key_starts ? "key_starts" : "", kMaxFeatures)),
      v(checked_operand(stream, given_v, "v", options.key_starts ? "key_starts" : "", kMaxValueFeatures)) {
  require_network_float(q, "q");
  if (!is_fp8(k.dtype()) && (dtype != f32 || !is_usual_float(k.dtype()))) require_dtype(k, dtype, "k");
  if (key_heads == 0 ? heads != 0 : heads % key_heads != 0) {
    refuse("'k' has {} heads, which does not divide the {} of 'q'", key_heads, heads);
  }
  if (heads > 0) group = heads / key_heads;
  like_keys(given_k, features, "k");
  like_keys(given_v, value_features, "v");
  check_sequences();
  if (queries * group > kMaxTokens) refuse("'q' has too many tokens: the limit is {}", kMaxTokens / group);
  if (keys > kMaxTokens) refuse("'k' has too many tokens: the limit is {}", kMaxTokens);
  check_scores();
  check_dropout();
}

void Problem::check_sequences() {
  if (const std::optional<TensorView>& starts = options.query_starts) {
    if (starts->shape().rank() != 1 || starts->size() == 0) {
      refuse("'query_starts' has the shape {}, but must be [sequences + 1]", to_string(starts->shape()));
    }
    batches = starts->size() - 1;
    require_tensor(stream, *starts, i32, {batches + 1}, "query_starts");
  }
  if (options.key_starts) {
    if (options.page_table) refuse("'key_starts' does not go with a 'page_table'; 'lengths' counts the keys in pages");
    require_tensor(stream, *options.key_starts, i32, {batches + 1}, "key_starts");
  } else if (!options.page_table) {
    require_shape(k, {batches, key_heads, keys, features}, "k");
  }
  if (options.lengths) require_tensor(stream, *options.lengths, i32, {batches}, "lengths");
  if (!options.page_table) return;
  const Dims& shape = options.page_table->shape();
  if (shape.rank() != 2) refuse("'page_table' has the shape {}, but must be [batch, pages]", to_string(shape));
  require_tensor(stream, *options.page_table, i32, {batches, shape[1]}, "page_table");
  if (k.size() == 0) refuse("'k' has the shape {}, so there is no page for the table to name", to_string(k.shape()));
  page_size = keys;
  keys *= shape[1];
}

void Problem::check_scores() {
  for (const auto& [name, given] : {std::pair("k_scale", &options.k_scale), {"v_scale", &options.v_scale}}) {
    if (const TensorView* tensor = tensor_in(*given)) {
      require_device(stream, *tensor, name);
      require_dtype(*tensor, f32, name);
      broadcast_to(*tensor, {key_heads}, name);
    } else if (!is_finite_f32(factor_in(*given))) {
      refuse("'{}' is {}, but must be finite as an f32", name, factor_in(*given));
    }
  }
  scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(features))) * factor_in(options.k_scale);
  if (!is_finite_f32(scale)) refuse("'scale' is {}, but must be finite as an f32", scale);
  if (const std::optional<double> cap = options.softcap) {
    if (!(*cap >= std::numeric_limits<float>::min()) || !is_finite_f32(*cap) || !is_finite_f32(scale / *cap)) {
      refuse("'softcap' is {}, but must be positive, and it and scale / softcap must be finite as an f32", *cap);
    }
  }
  for (const std::optional<std::int64_t>& side : {options.window.left, options.window.right}) {
    if (side && *side < 0) refuse("a side of 'window' is {}, but must be 0 or more; leave it out for no bound", *side);
  }
  if (const std::optional<TensorView>& sinks = options.sinks) {
    require_network_float(*sinks, "sinks");
    require_tensor(stream, *sinks, sinks->dtype(), {heads}, "sinks");
  }
}

void Problem::check_dropout() const {
  if (!(options.dropout >= 0 && options.dropout < 1)) {
    refuse("'dropout' is {}, but must be from 0 to below 1", options.dropout);
  }
  if (options.dropout > 0 && !options.seed) refuse("'dropout' needs a 'seed'");
  if (const TensorView* seed = tensor_in(options.seed)) {
    require_device(stream, *seed, "seed");
    require_dtype(*seed, i64, "seed");
    if (seed->size() != 1) refuse("'seed' has the shape {}, but must have one element", to_string(seed->shape()));
  } else if (options.seed && options.seed->number()->kind() != Constant::Kind::Integer) {
    refuse("'seed' is {}, but must be an integer that fits an i64", options.seed->number()->to_string());
  }
}

bool Problem::changes_scores() const {
  return options.softcap || !options.score.empty() || tensor_in(options.k_scale) != nullptr;
}

bool Problem::rescales_queries() const { return is_fp8(k.dtype()) && dtype != f32 && !is_latent() && arch() > 0; }

float Problem::softmax_scale() const {
  constexpr float kLeast = std::numeric_limits<float>::min();
  if (changes_scores()) return static_cast<float>(options.score.empty() ? options.softcap.value_or(1) : 1);
  return std::abs(scale) < kLeast ? kLeast : static_cast<float>(scale);
}

TensorView Problem::like_queries(const TensorView& tensor, DType type, std::int64_t width,
                                 std::string_view name) const {
  return checked_like(stream, tensor, q, options.query_starts.has_value(), type, width, name);
}

TensorView Problem::like_keys(const TensorView& tensor, std::int64_t width, std::string_view name) const {
  return checked_like(stream, tensor, k, options.key_starts.has_value(), k.dtype(), width, name);
}

void Problem::require_separate(std::initializer_list<NamedView> outputs, std::vector<NamedView> inputs) const {
  inputs.insert(inputs.end(), {{"q", q},
                               {"k", k},
                               {"v", v},
                               {"lengths", options.lengths},
                               {"page_table", options.page_table},
                               {"sinks", options.sinks},
                               {"query_starts", options.query_starts},
                               {"key_starts", options.key_starts}});
  const auto add = [&](std::string_view name, const std::optional<Operand>& operand) {
    if (const TensorView* tensor = tensor_in(operand)) inputs.push_back({name, *tensor});
  };
  add("k_scale", options.k_scale);
  add("v_scale", options.v_scale);
  add("seed", options.seed);
  for (const NamedOperand& input : options.inputs) add(input.name, input.value);
  for (const NamedView& output : outputs) {
    if (!output.view) continue;
    require_writable(*output.view, output.name);
    for (const NamedView& other : inputs) {
      if (other.view) require_disjoint(*output.view, output.name, *other.view, other.name);
    }
    inputs.push_back(output);
  }
}

const TensorView* tensor_in(const std::optional<Operand>& operand) { return operand ? operand->tensor() : nullptr; }

double factor_in(const std::optional<Operand>& operand) {
  return operand && operand->number() != nullptr ? operand->number()->real() : 1;
}

void require_tensor(const Stream& stream, const TensorView& tensor, DType dtype, const Dims& shape,
                    std::string_view name) {
  require_device(stream, tensor, name);
  require_dtype(tensor, dtype, name);
  require_shape(tensor, shape, name);
}

}  // namespace tw::ops::attn
