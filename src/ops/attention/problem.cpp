#include "ops/attention/problem.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/views.hpp"
#include "support/report.hpp"

namespace tw::ops::attn {
namespace {

constexpr std::int64_t kMaxFeatures = 256;
/// The kernels count tokens in an `int`, with room for sums of them.
constexpr std::int64_t kMaxTokens = std::int64_t{1} << 29;

int padded(std::int64_t features) { return std::max(32, static_cast<int>(std::bit_ceil<std::uint64_t>(features))); }

void require_operand(const Stream& stream, const TensorView& tensor, DType dtype, std::string_view name) {
  require_device(stream, tensor, name);
  require_dtype(tensor, dtype, name);
  const Dims& shape = tensor.shape();
  if (shape.rank() != 4) {
    refuse("'{}' has the shape {}, but must be [batch, head, token, feature]", name, to_string(shape));
  }
  if (shape[3] < 1 || shape[3] > kMaxFeatures) {
    refuse("'{}' has {} features, but must have 1 to {}", name, shape[3], kMaxFeatures);
  }
}

}  // namespace

Problem::Problem(const Stream& stream, const TensorView& q, const TensorView& k, const TensorView& v,
                 const AttentionOptions& options)
    : device(stream.device()), dtype(q.dtype()), causal(options.causal), has_lengths(options.lengths) {
  if (dtype != f16 && dtype != bf16 && dtype != f32) {
    refuse("'q' has the type {}, but must have f16, bf16 or f32", name_of(dtype));
  }
  require_operand(stream, q, dtype, "q");
  require_operand(stream, k, dtype, "k");
  require_operand(stream, v, dtype, "v");
  batches = q.shape()[0];
  heads = q.shape()[1];
  queries = q.shape()[2];
  features = q.shape()[3];
  keys = k.shape()[2];
  value_features = v.shape()[3];
  const std::int64_t key_heads = k.shape()[1];
  if (key_heads == 0 ? heads != 0 : heads % key_heads != 0) {
    refuse("'k' has {} heads, which does not divide the {} of 'q'", key_heads, heads);
  }
  group = heads == 0 ? 1 : heads / key_heads;
  require_shape(k, {options.page_table ? k.shape()[0] : batches, key_heads, keys, features}, "k");
  require_shape(v, {k.shape()[0], key_heads, keys, value_features}, "v");

  if (options.lengths) require_tensor(stream, *options.lengths, i32, {batches}, "lengths");
  if (options.page_table) {
    const Dims& shape = options.page_table->shape();
    if (shape.rank() != 2) refuse("'page_table' has the shape {}, but must be [batch, pages]", to_string(shape));
    require_tensor(stream, *options.page_table, i32, {batches, shape[1]}, "page_table");
    if (k.size() == 0) refuse("'k' has the shape {}, so there is no page for the table to name", to_string(k.shape()));
    page_size = keys;
    keys *= shape[1];
  }
  if (queries * group > kMaxTokens) refuse("'q' has too many tokens: the limit is {}", kMaxTokens / group);
  if (keys > kMaxTokens) refuse("'k' has too many tokens: the limit is {}", kMaxTokens);
  scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(features)));
  if (!std::isfinite(static_cast<float>(scale))) refuse("'scale' is {}, but must be finite as an f32", scale);
}

int Problem::padded_features() const { return padded(std::max(features, value_features)); }

float Problem::nonzero_scale() const {
  constexpr float kLeast = std::numeric_limits<float>::min();
  return std::abs(scale) < kLeast ? kLeast : static_cast<float>(scale);
}

bool Problem::takes_pairs(std::int64_t tiles, std::int64_t head_count) const {
  return causal && !attempt.is_general && tiles > 1 &&
         tiles * head_count * batches > std::int64_t{3} * attempt.multiprocessors / 2;
}

Kernel kernel_for(const Problem& problem, std::string_view file, std::string_view name, const Tiling& tiling,
                  Constants constants) {
  constants.insert(constants.end(), {{"T", problem.dtype},
                                     {"D", padded(problem.features)},
                                     {"DV", padded(problem.value_features)},
                                     {"TM", tiling.queries},
                                     {"TN", tiling.keys},
                                     {"CAUSAL", problem.causal},
                                     {"HAS_LENGTHS", problem.has_lengths}});
  return library_kernel({.file = file,
                         .name = name,
                         .constants = std::move(constants),
                         .num_warps = tiling.warps,
                         .num_stages = tiling.stages});
}

Arguments& Arguments::tensor(const std::optional<TensorView>& tensor) {
  list_.push_back(tensor ? Arg(*tensor) : Arg(nullptr));
  // The stride of a single element is never used, so it gets a value that costs no speed.
  constexpr std::array<std::int64_t, 4> kUnused = {0, 0, kMaxFeatures, 1};
  for (int axis = 0; axis < 4; ++axis) {
    const bool is_used = tensor && axis < tensor->shape().rank() && tensor->shape()[axis] > 1;
    list_.emplace_back(is_used ? tensor->strides()[axis] : kUnused[axis]);
  }
  return *this;
}

Arguments& Arguments::table(const std::optional<TensorView>& tensor, int rank) {
  list_.push_back(tensor ? Arg(*tensor) : Arg(nullptr));
  for (int axis = 0; axis < rank; ++axis) list_.emplace_back(tensor ? tensor->strides()[axis] : 0);
  return *this;
}

Arguments& Arguments::add(std::initializer_list<Arg> more) {
  list_.insert(list_.end(), more);
  return *this;
}

void require_tensor(const Stream& stream, const TensorView& tensor, DType dtype, const Dims& shape,
                    std::string_view name) {
  require_device(stream, tensor, name);
  require_dtype(tensor, dtype, name);
  require_shape(tensor, shape, name);
}

void require_separate(std::initializer_list<NamedView> outputs, std::initializer_list<NamedView> inputs) {
  for (const NamedView& output : outputs) {
    if (!output.view) continue;
    require_writable(*output.view, output.name);
    for (const std::initializer_list<NamedView> others : {inputs, outputs}) {
      for (const NamedView& other : others) {
        if (other.view && &other != &output) require_disjoint(*output.view, output.name, *other.view, other.name);
      }
    }
  }
}

}  // namespace tw::ops::attn
