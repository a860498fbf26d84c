// A model as its files hold it, whichever format they have.
#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <tilewright/weights.hpp>

namespace llama {

template <class... Values>
[[noreturn]] void fail(fmt::format_string<Values...> message, Values&&... values) {
  throw std::runtime_error(fmt::format(message, std::forward<Values>(values)...));
}

struct Config {
  std::int64_t vocabulary = 0;
  std::int64_t layers = 0;
  std::int64_t width = 0;   ///< The features of a token between layers.
  std::int64_t hidden = 0;  ///< Those within a feed-forward block.
  std::int64_t heads = 0;
  std::int64_t key_heads = 0;
  std::int64_t head_size = 0;
  std::int64_t context = 0;  ///< The longest sequence that it was trained for.
  double norm_eps = 1e-5;
  std::vector<double> frequencies;    ///< The angle by which each pair of a head's features turns from token to token.
  bool pairs_are_neighbours = false;  ///< GGUF pairs feature 2i with 2i + 1, and transformers i with i + head_size / 2.
  std::vector<int> stop_tokens;
};

/// How a file stores a row: as floats, or as blocks of quantized weights.
struct Encoding {
  std::string_view name;
  std::uint32_t gguf_type;
  tw::DType dtype;
  std::optional<tw::WeightFormat> format;
  int block_length;
  int block_bytes;
};

inline constexpr Encoding kEncodings[] = {{"f32", 0, tw::f32, {}, 1, 4},
                                          {"f16", 1, tw::f16, {}, 1, 2},
                                          {"bf16", 30, tw::bf16, {}, 1, 2},
                                          {"q4_0", 2, tw::u8, tw::WeightFormat::Q4_0, 32, 18},
                                          {"q8_0", 8, tw::u8, tw::WeightFormat::Q8_0, 32, 34},
                                          {"q4_k", 12, tw::u8, tw::WeightFormat::Q4_K, 256, 144},
                                          {"q6_k", 14, tw::u8, tw::WeightFormat::Q6_K, 256, 210}};

/// A vector, or a matrix of [outputs, inputs].
struct Stored {
  const Encoding* encoding = nullptr;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

struct StoredLayer {
  Stored attention_norm, query, key, value, output, feed_norm, gate, up, down;
};

/// Its shapes agree with its configuration.
struct Checkpoint {
  Config config;
  Stored embedding;
  std::vector<StoredLayer> layers;
  Stored norm;
  std::optional<Stored> head;  ///< Without one, the embedding is the head too.
};

/// `path` is a GGUF file, or a folder with config.json and safetensors files. The files are mapped, not read.
Checkpoint open_checkpoint(const std::filesystem::path& path);

}  // namespace llama
