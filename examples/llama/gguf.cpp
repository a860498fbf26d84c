// A GGUF file is a list of settings, a list of tensors, and then their data.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "reading.hpp"

namespace llama {
namespace {

const TensorNames kGgufNames = {
    "token_embd",
    "output_norm",
    "output",
    "blk",
    {"attn_norm", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_norm", "ffn_gate", "ffn_up", "ffn_down"}};

constexpr std::uint64_t kMostItems = 1 << 24;

enum ValueType : std::uint32_t { U8, I8, U16, I16, U32, I32, F32, Bool, String, Array, U64, I64, F64 };

struct Cursor {
  const File& file;
  std::uint64_t offset = 0;
  std::string place = "its header";  ///< For messages.

  std::string_view bytes(std::uint64_t count) {
    const std::string_view found = file.read(offset, count, place);
    offset += count;
    return found;
  }

  template <class T>
  T next() {
    T value;
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return bytes(next<std::uint64_t>()); }

  /// Reads the name that begins an entry of a list.
  std::string begin_entry(std::string_view kind, std::uint64_t number) {
    place = fmt::format("the name of {} {}", kind, number);
    const std::string_view name = text();
    if (name.empty() || name.size() > 256) fail("{}: {} is damaged: it has {} bytes", file.path(), place, name.size());
    place = fmt::format("{} '{}'", kind, name);
    return std::string(name);
  }

  std::variant<double, std::string> value(std::uint32_t type) {
    const auto number = [&]<class T>(T) { return static_cast<double>(next<T>()); };
    switch (type) {
      case Bool:
      case U8: return number(std::uint8_t{});
      case I8: return number(std::int8_t{});
      case U16: return number(std::uint16_t{});
      case I16: return number(std::int16_t{});
      case U32: return number(std::uint32_t{});
      case I32: return number(std::int32_t{});
      case U64: return number(std::uint64_t{});
      case I64: return number(std::int64_t{});
      case F32: return number(float{});
      case F64: return number(double{});
      case String: return std::string(text());
      default: fail("{}: {} has the unsupported type {}, before byte {}", file.path(), place, type, offset);
    }
  }
};

Settings read_settings(Cursor& cursor, std::uint64_t count) {
  Settings settings{cursor.file.path()};
  for (std::uint64_t number = 0; number < count; ++number) {
    const std::string key = cursor.begin_entry("setting", number);
    if (const auto type = cursor.next<std::uint32_t>(); type != Array) {
      settings.values[key] = cursor.value(type);
      continue;
    }
    // Arrays hold the tokenizer, which is not needed here.
    const auto type = cursor.next<std::uint32_t>();
    const auto items = cursor.next<std::uint64_t>();
    if (items > kMostItems) fail("{}: {} is damaged: it has {} items", settings.path, cursor.place, items);
    for (std::uint64_t item = 0; item < items; ++item) cursor.value(type);
  }
  return settings;
}

Tensors read_tensors(Cursor& cursor, std::uint64_t count, std::uint64_t alignment) {
  struct Entry {
    std::string name;
    std::vector<std::uint64_t> shape;
    const Encoding* encoding = nullptr;
    std::uint64_t offset = 0;
  };
  const File& file = cursor.file;
  std::vector<Entry> entries;
  while (entries.size() < count) {
    Entry entry{cursor.begin_entry("tensor", entries.size())};
    const auto rank = cursor.next<std::uint32_t>();
    if (rank > 4) fail("{}: {} is damaged: it has {} axes", file.path(), cursor.place, rank);
    while (entry.shape.size() < rank) entry.shape.insert(entry.shape.begin(), cursor.next<std::uint64_t>());
    const auto type = cursor.next<std::uint32_t>();
    entry.encoding = std::ranges::find(kEncodings, type, &Encoding::gguf_type);
    if (entry.encoding == std::end(kEncodings)) {
      fail("{}: {} has the GGML type {}, but this engine supports only F32, F16, BF16, Q4_0, Q8_0, Q4_K and Q6_K",
           file.path(), cursor.place, type);
    }
    entry.offset = cursor.next<std::uint64_t>();
    entries.push_back(std::move(entry));
  }
  const std::uint64_t base = (cursor.offset + alignment - 1) / alignment * alignment;
  Tensors tensors(file.path());
  for (const auto& [name, shape, encoding, offset] : entries) {
    if (offset % alignment != 0) fail("{}: tensor '{}' does not start on {} bytes", file.path(), name, alignment);
    tensors.add(name, file.tensor(name, *encoding, shape, base, offset));
  }
  return tensors;
}

Config config_from(const Settings& settings) {
  settings.choice("general.architecture", {"llama"});
  if (settings.integer("llama.expert_count", 0, 0) > 0)
    fail("{}: this engine has no mixture of experts", settings.path);
  if (settings.integer("split.count", 0, 0) > 1)
    fail("{}: this is one part of a model: merge the parts", settings.path);
  Config config{.layers = settings.integer("llama.block_count", 1),
                .width = settings.integer("llama.embedding_length", 1),
                .hidden = settings.integer("llama.feed_forward_length", 1),
                .heads = settings.integer("llama.attention.head_count", 1),
                .context = settings.integer("llama.context_length", 2),
                .norm_eps = settings.positive("llama.attention.layer_norm_rms_epsilon"),
                .pairs_are_neighbours = true};
  config.key_heads = settings.integer("llama.attention.head_count_kv", 1, config.heads);
  config.head_size = settings.integer("llama.attention.key_length", 1, config.width / config.heads);
  if (settings.integer("llama.rope.dimension_count", 1, config.head_size) != config.head_size) {
    fail("{}: 'llama.rope.dimension_count' must be all {} features of a head", settings.path, config.head_size);
  }
  set_frequencies(config, settings.positive("llama.rope.freq_base", 10000), settings.path);
  if (settings.choice("llama.rope.scaling.type", {"linear", "none"}) == "linear") {
    const double factor =
        settings.positive("llama.rope.scaling.factor", settings.positive("llama.rope.scale_linear", 1));
    for (double& frequency : config.frequencies) frequency /= factor;
  }
  for (const char* key : {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id"}) {
    if (settings.has(key)) config.stop_tokens.push_back(static_cast<int>(settings.integer(key, 0)));
  }
  return config;
}

/// Llama 3's scaling comes as a tensor, with a divisor for each frequency.
void divide_frequencies(Config& config, Tensors& tensors, const std::string& path) {
  const std::string name = "rope_freqs.weight";
  if (tensors.find(name) == nullptr) return;
  const Stored stored = tensors.take(name, {config.head_size / 2});
  if (stored.encoding->dtype != tw::f32) fail("{}: tensor '{}' must have the type F32", path, name);
  for (std::size_t pair = 0; pair < config.frequencies.size(); ++pair) {
    float divisor = 0;
    std::memcpy(&divisor, &stored.bytes[pair * sizeof divisor], sizeof divisor);
    if (!std::isnormal(divisor)) fail("{}: tensor '{}' holds {}, which is no divisor", path, name, divisor);
    config.frequencies[pair] /= divisor;
  }
}

}  // namespace

Checkpoint open_gguf(const std::filesystem::path& path) {
  const File file(path);
  Cursor cursor{file};
  if (cursor.bytes(4) != "GGUF") fail("{}: this is no GGUF file, since it does not begin with 'GGUF'", file.path());
  if (const auto version = cursor.next<std::uint32_t>(); version != 2 && version != 3) {
    fail("{}: its version of GGUF is {}, but this engine supports only 2 and 3", file.path(), version);
  }
  const auto tensor_count = cursor.next<std::uint64_t>();
  const Settings settings = read_settings(cursor, cursor.next<std::uint64_t>());
  Config config = config_from(settings);
  Tensors tensors = read_tensors(cursor, tensor_count, settings.integer("general.alignment", 1, 32));
  if (const Stored* embedding = tensors.find("token_embd.weight")) config.vocabulary = embedding->shape[0];
  divide_frequencies(config, tensors, file.path());
  return tensors.assemble(config, kGgufNames, tensors.find("output.weight") != nullptr);
}

}  // namespace llama
