#include "model.hpp"

#include <cmath>

namespace llama {
namespace {

using tw::Tensor, tw::TensorView;

constexpr const char* kKernels =
#include "kernels.inc"
    ;

tw::Module parse_kernels(tw::Device device, const Config& config, tw::DType type, const Limits& limits) {
  // Hopper spreads a long tile over a cluster of blocks.
  const int longest_piece = device.compute_capability() == 90 ? 131072 : 16384;
  return tw::Module::parse(kKernels,
                           {{"TYPE", type},
                            {"VOCABULARY", config.vocabulary},
                            {"WIDTH", config.width},
                            {"HEADS", config.heads},
                            {"KEY_HEADS", config.key_heads},
                            {"HEAD_SIZE", config.head_size},
                            {"PAIRS_ARE_NEIGHBOURS", config.pairs_are_neighbours},
                            {"PAGE", limits.page_size},
                            {"PAGES", limits.pages_in_context()},
                            {"LONGEST_PIECE", longest_piece}},
                           "kernels.tc");
}

/// Puts the rows of tensors of one encoding below each other. A vector is one row.
Tensor upload(const tw::Stream& stream, std::span<const Stored> parts) {
  const Encoding& encoding = *parts[0].encoding;
  const std::int64_t row_bytes = parts[0].shape.back() / encoding.block_length * encoding.block_bytes;
  std::int64_t rows = 0;
  for (const Stored& part : parts) rows += std::ssize(part.bytes) / row_bytes;
  Tensor whole = Tensor::empty(stream, encoding.dtype, {rows, row_bytes / tw::size_of(encoding.dtype)});
  for (std::int64_t first = 0; const Stored& part : parts) {
    const std::int64_t end = first + std::ssize(part.bytes) / row_bytes;
    whole.slice(0, first, end).write(stream, part.bytes.data(), part.bytes.size());
    first = end;
  }
  return whole;
}

TensorView converted(const tw::Stream& stream, const TensorView& tensor, tw::DType type) {
  if (tensor.dtype() == type) return tensor;
  Tensor result = Tensor::empty(stream, type, tensor.shape());
  tw::copy(stream, result, tensor);
  return result;
}

TensorView load_vector(const tw::Stream& stream, const Stored& stored) {
  return converted(stream, upload(stream, {&stored, 1}).select(0, 0), tw::f32);
}

Matrix load_matrix(const tw::Stream& stream, const std::vector<Stored>& parts, tw::DType type) {
  const Tensor rows = upload(stream, parts);
  if (const auto format = parts[0].encoding->format) return tw::pack_weights(stream, *format, {.blocks = rows});
  return converted(stream, rows, type).transpose();
}

/// A GGUF file may keep its values more precise than its queries and keys.
std::vector<Matrix> load_projections(const tw::Stream& stream, const StoredLayer& layer, tw::DType type) {
  std::vector<std::vector<Stored>> runs;
  for (const Stored* part : {&layer.query, &layer.key, &layer.value}) {
    if (runs.empty() || runs.back()[0].encoding != part->encoding) runs.emplace_back();
    runs.back().push_back(*part);
  }
  std::vector<Matrix> matrices;
  for (const std::vector<Stored>& run : runs) matrices.push_back(load_matrix(stream, run, type));
  return matrices;
}

/// For each position: the cosines of its angles, and then the sines.
Tensor make_rotations(const tw::Stream& stream, const Config& config, std::int64_t positions) {
  std::vector<float> table;
  for (int position = 0; position < positions; ++position) {
    for (const double frequency : config.frequencies)
      table.push_back(static_cast<float>(std::cos(position * frequency)));
    for (const double frequency : config.frequencies)
      table.push_back(static_cast<float>(std::sin(position * frequency)));
  }
  return Tensor::from(stream, table);
}

std::int64_t outputs_of(const Matrix& matrix) {
  const auto* packed = std::get_if<tw::PackedWeights>(&matrix);
  return packed != nullptr ? packed->n : std::get<TensorView>(matrix).shape()[1];
}

std::int64_t bytes_of(const TensorView& tensor) { return tensor.size() * tw::size_of(tensor.dtype()); }

std::int64_t bytes_in(const Matrix& matrix) {
  const auto* packed = std::get_if<tw::PackedWeights>(&matrix);
  return packed != nullptr ? bytes_of(packed->codes) + bytes_of(packed->scales)
                           : bytes_of(std::get<TensorView>(matrix));
}

}  // namespace

Model::Model(const tw::Stream& stream, const Checkpoint& checkpoint, tw::DType type, const Limits& limits,
             bool prefetches)
    : config_(checkpoint.config),
      prefetches_(prefetches),
      module_(parse_kernels(stream.device(), config_, type, limits)),
      embed_(module_.kernel("embed")),
      rotate_and_append_(module_.kernel("rotate_and_append", {.num_warps = 8, .dependent_launch = true})),
      sample_(module_.kernel("sample", {.num_warps = 16, .dependent_launch = true})),
      embedding_(load_matrix(stream, {checkpoint.embedding}, type)),
      head_(checkpoint.head ? load_matrix(stream, {*checkpoint.head}, type) : embedding_),
      norm_(load_vector(stream, checkpoint.norm)),
      rotations_(make_rotations(stream, config_, limits.context)),
      last_(Tensor::empty(stream, type, {limits.sequences, config_.width})),
      logits_(Tensor::empty(stream, tw::f32, {limits.sequences, config_.vocabulary})),
      rows_([&] {
        const auto rows = [&](tw::DType of, std::int64_t features) {
          return Tensor::zeros(stream, of, {limits.tokens_in_step(), features});
        };
        const std::int64_t queries = config_.heads * config_.head_size;
        return Activations{.x = rows(tw::f32, config_.width),
                           .weighted = rows(type, config_.width),
                           .mean_square = rows(tw::f32, 1),
                           .projected = rows(tw::f32, queries + 2 * config_.key_heads * config_.head_size),
                           .queries = rows(type, queries),
                           .attended = rows(type, queries),
                           .hidden = rows(type, config_.hidden)};
      }()) {
  const tw::Dims cache = {limits.pages(), config_.key_heads, limits.page_size, config_.head_size};
  for (const StoredLayer& layer : checkpoint.layers) {
    layers_.push_back({.attention_norm = load_vector(stream, layer.attention_norm),
                       .feed_norm = load_vector(stream, layer.feed_norm),
                       .projections = load_projections(stream, layer, type),
                       .output = load_matrix(stream, {layer.output}, type),
                       .gate_and_up = load_matrix(stream, {layer.gate, layer.up}, type),
                       .down = load_matrix(stream, {layer.down}, type),
                       .keys = Tensor::zeros(stream, type, cache),
                       .values = Tensor::zeros(stream, type, cache)});
  }
}

// A layer's norms have no kernel of their own. An RMS norm is `x * weight / rms(x)`. The product before it writes
// `x * weight`, and since the division is by one number for each row, it can wait until after the next product.
void Model::step(const tw::Stream& stream, const Batch& batch) const {
  const std::int64_t sequences = batch.lengths.size(), tokens = batch.tokens.size();
  const auto used = [&](const TensorView& all) { return all.slice(0, 0, tokens); };
  const Activations rows = {used(rows_.x),       used(rows_.weighted), used(rows_.mean_square), used(rows_.projected),
                            used(rows_.queries), used(rows_.attended), used(rows_.hidden)};

  if (const auto* packed = std::get_if<tw::PackedWeights>(&embedding_)) {
    tw::unpack_weights(stream, rows.x, *packed, batch.tokens.reshape({tokens}));
  } else {
    embed_.launch(stream, tokens, rows.x, std::get<TensorView>(embedding_), batch.tokens);
  }
  tw::map(stream, rows.weighted, "x * weight", {{"x", rows.x}, {"weight", layers_[0].attention_norm}});

  const tw::EpilogueOutput weighted = {"acc * weight", rows.weighted};
  for (auto layer = layers_.begin(); layer != layers_.end(); ++layer) {
    attend(stream, *layer, rows, batch);
    multiply(stream, rows.x, rows.attended, layer->output,
             {.beta = 1,
              .c = rows.x,
              .inputs = {{"weight", layer->feed_norm}, {"width", config_.width}},
              .outputs = {weighted, {"acc * acc / width", rows.mean_square, tw::Reduction::Sum}}});
    multiply(stream, rows.hidden, rows.weighted, layer->gate_and_up,
             {.epilogue = "silu(gate * rsqrt(mean_square + eps)) * up * rsqrt(mean_square + eps)",
              .inputs = {{"mean_square", rows.mean_square}, {"eps", config_.norm_eps}},
              .gated = true});
    multiply(stream, rows.x, rows.hidden, layer->down,
             {.beta = 1,
              .c = rows.x,
              .inputs = {{"weight", layer + 1 == layers_.end() ? norm_ : layer[1].attention_norm}},
              .outputs = {weighted}});
  }

  const TensorView last = last_.slice(0, 0, sequences), logits = logits_.slice(0, 0, sequences);
  tw::rms_norm(stream, last, rows.x.reshape({sequences, -1, config_.width}).select(1, -1),
               {.weight = norm_, .eps = config_.norm_eps});
  multiply(stream, logits, last, head_);
  sample_.launch(stream, sequences, batch.choices, logits, batch.draws);
}

void Model::multiply(const tw::Stream& stream, const TensorView& y, const TensorView& x, const Matrix& matrix,
                     tw::GemmOptions options) const {
  options.constant_b = prefetches_;
  std::visit([&](const auto& weights) { tw::gemm(stream, y, x, weights, options); }, matrix);
}

void Model::attend(const tw::Stream& stream, const Layer& layer, const Activations& rows, const Batch& batch) const {
  for (std::int64_t first = 0; const Matrix& matrix : layer.projections) {
    multiply(stream, rows.projected.slice(1, first, first + outputs_of(matrix)), rows.weighted, matrix);
    first += outputs_of(matrix);
  }
  const std::int64_t sequences = batch.tokens.shape()[0], fresh = batch.tokens.shape()[1];
  rotate_and_append_.launch(stream, {fresh, sequences}, rows.queries, layer.keys, layer.values, rows.projected, rows.x,
                            rotations_, batch.lengths, batch.page_table, config_.norm_eps);
  const auto by_head = [&](const TensorView& of_tokens) {
    return of_tokens.reshape({sequences, fresh, config_.heads, config_.head_size}).transpose(1, 2);
  };
  tw::attention(stream, by_head(rows.attended), by_head(rows.queries), layer.keys, layer.values,
                {.causal = fresh > 1, .lengths = batch.lengths, .page_table = batch.page_table});
}

std::int64_t Model::bytes_read_by_step(std::int64_t length) const {
  std::int64_t bytes = bytes_in(head_);
  for (const Layer& layer : layers_) {
    for (const Matrix& matrix : layer.projections) bytes += bytes_in(matrix);
    bytes += bytes_in(layer.output) + bytes_in(layer.gate_and_up) + bytes_in(layer.down);
    bytes += 2 * length * config_.key_heads * config_.head_size * tw::size_of(layer.keys.dtype());
  }
  return bytes;
}

}  // namespace llama
