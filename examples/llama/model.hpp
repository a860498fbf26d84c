// A model on a device: its weights, its cache of keys and values, and the kernels of one step.
#pragma once

#include <tilewright/tilewright.hpp>

#include "checkpoint.hpp"

namespace llama {

/// What the model's memory is made for.
struct Limits {
  std::int64_t sequences = 8;        ///< That are served at once.
  std::int64_t chunk = 256;          ///< The tokens of a prompt that one step takes.
  std::int64_t context = 4096;       ///< The tokens of a sequence, with its prompt.
  std::int64_t cache_tokens = 8192;  ///< Those of all sequences together.
  std::int64_t page_size = 128;

  std::int64_t pages() const { return tw::cdiv(cache_tokens, page_size); }
  std::int64_t pages_in_context() const { return tw::cdiv(context, page_size); }
  std::int64_t tokens_in_step() const { return std::max(sequences, chunk); }
};

/// How one token is to be sampled. `uniform` is a random number from 0 to below 1.
struct Draw {
  float temperature, top_k, top_p, uniform;
};

/// A float holds any token's id exactly.
struct Choice {
  float token, log_probability;
};

/// The tensors of one step, on the device.
struct Batch {
  tw::TensorView tokens;      ///< i32 [sequences, fresh]: the last of each sequence. A shorter one is padded in front.
  tw::TensorView lengths;     ///< i32 [sequences], with the fresh tokens.
  tw::TensorView page_table;  ///< i32 [sequences, pages in the context].
  tw::TensorView draws;       ///< A Draw for each sequence.
  tw::TensorView choices;     ///< Gets a Choice for each sequence.
};

/// [inputs, outputs], as `gemm` takes it.
using Matrix = std::variant<tw::TensorView, tw::PackedWeights>;

class Model {
 public:
  /// `type` is bf16 or f32: that of the cache, and of the activations that meet the weights.
  /// If it `prefetches`, each product on a GPU fetches its first weights while the kernel before it ends.
  Model(const tw::Stream& stream, const Checkpoint& checkpoint, tw::DType type, const Limits& limits, bool prefetches);

  /// Queues the kernels that add the fresh tokens to the cache and choose the next.
  void step(const tw::Stream& stream, const Batch& batch) const;

  /// Of the weights and the cache, for one sequence of that length.
  std::int64_t bytes_read_by_step(std::int64_t length) const;

 private:
  struct Layer {
    tw::TensorView attention_norm, feed_norm;
    std::vector<Matrix> projections;  ///< Of queries, keys and values. Neighbours of one type are one matrix.
    Matrix output, gate_and_up, down;
    tw::TensorView keys, values;  ///< [page, key head, token of the page, feature].
  };

  /// A row for each token of a step. `x` is the residual stream, and `weighted` is that times the next norm's weight.
  struct Activations {
    tw::TensorView x, weighted, mean_square, projected, queries, attended, hidden;
  };

  void multiply(const tw::Stream& stream, const tw::TensorView& y, const tw::TensorView& x, const Matrix& matrix,
                tw::GemmOptions options = {}) const;
  void attend(const tw::Stream& stream, const Layer& layer, const Activations& rows, const Batch& batch) const;

  Config config_;
  bool prefetches_;
  tw::Module module_;
  tw::Kernel embed_, rotate_and_append_, sample_;
  Matrix embedding_, head_;
  tw::TensorView norm_, rotations_, last_, logits_;
  Activations rows_;
  std::vector<Layer> layers_;
};

}  // namespace llama
