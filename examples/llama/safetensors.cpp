// A folder as transformers saves it. A safetensors file is the length of a header, that header in JSON, and the data.
#include <cstring>
#include <nlohmann/json.hpp>
#include <numbers>
#include <set>

#include "reading.hpp"

namespace llama {
namespace {

using nlohmann::json;

const TensorNames kTransformersNames = {
    "model.embed_tokens",
    "model.norm",
    "lm_head",
    "model.layers",
    {"input_layernorm", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj",
     "post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}};

json parse_object(const File& file, std::string_view text) try {
  constexpr std::size_t kMostBytes = 4 << 20;
  if (text.size() > kMostBytes)
    fail("{}: its JSON has {} bytes, and the most is {}", file.path(), text.size(), kMostBytes);
  json object = json::parse(text);
  if (!object.is_object()) fail("{}: its JSON is no object", file.path());
  return object;
} catch (const json::exception& error) {
  fail("{}: its JSON is damaged: {}", file.path(), std::string_view(error.what()).substr(0, 200));
}

json parse_object(const File& file) { return parse_object(file, file.read(0, file.size(), "its JSON")); }

/// The items of an object or a list get keys such as "rope_scaling.factor".
Settings read_settings(const File& file) {
  Settings settings{file.path()};
  const auto add = [&](const std::string& key, const json& value) {
    if (value.is_string()) settings.values[key] = value.get<std::string>();
    if (value.is_number()) settings.values[key] = value.get<double>();
    if (value.is_boolean()) settings.values[key] = value.get<bool>() ? 1.0 : 0.0;
  };
  const json object = parse_object(file);
  for (const auto& item : object.items()) {
    add(item.key(), item.value());
    if (!item.value().is_structured()) continue;
    for (const auto& inner : item.value().items()) add(item.key().substr(0, 64) + "." + inner.key(), inner.value());
  }
  return settings;
}

/// Llama 3 slows the pairs that make few turns within the original context, and blends into those that make many.
void scale_frequencies(Config& config, const Settings& settings, const std::string& rope) {
  const std::string key = rope + (settings.has(rope + "rope_type") ? "rope_type" : "type");
  const std::string kind = settings.choice(key, {"default", "linear", "llama3"});
  if (kind == "default") return;
  for (double& frequency : config.frequencies) {
    double kept = 0;
    if (kind == "llama3") {
      const double turns =
          settings.positive(rope + "original_max_position_embeddings") * frequency / 2 / std::numbers::pi;
      const double few = settings.positive(rope + "low_freq_factor"),
                   many = settings.positive(rope + "high_freq_factor");
      kept = turns <= few ? 0 : turns >= many ? 1 : (turns - few) / (many - few);
    }
    frequency *= kept + (1 - kept) / settings.positive(rope + "factor");
  }
}

Config config_from(const Settings& settings) {
  settings.choice("model_type", {"llama"});
  settings.choice("hidden_act", {"silu"});
  settings.choice("quantization_config.quant_method", {"none"});
  Config config{.vocabulary = settings.integer("vocab_size", 1),
                .layers = settings.integer("num_hidden_layers", 1),
                .width = settings.integer("hidden_size", 1),
                .hidden = settings.integer("intermediate_size", 1),
                .heads = settings.integer("num_attention_heads", 1),
                .context = settings.integer("max_position_embeddings", 2, 2048),
                .norm_eps = settings.positive("rms_norm_eps", 1e-6)};
  config.key_heads = settings.integer("num_key_value_heads", 1, config.heads);
  config.head_size = settings.integer("head_dim", 1, config.width / config.heads);
  // transformers 5 moved these settings.
  const bool has_moved = settings.has("rope_parameters.rope_type") || settings.has("rope_parameters.rope_theta");
  const std::string rope = has_moved ? "rope_parameters." : "rope_scaling.";
  set_frequencies(config, settings.positive(rope + "rope_theta", settings.positive("rope_theta", 10000)),
                  settings.path);
  scale_frequencies(config, settings, rope);
  for (const auto& [key, value] : settings.values) {
    if (key.starts_with("eos_token_id")) config.stop_tokens.push_back(static_cast<int>(settings.integer(key, -1)));
  }
  return config;
}

Stored tensor_from(const File& file, const std::string& name, const json& entry, std::uint64_t base) try {
  const auto counts = [&](const char* key) {
    std::vector<std::uint64_t> found;
    for (const json& count : entry.at(key)) {
      if (!count.is_number_unsigned()) fail("{}: '{}' of tensor '{}' must hold counts", file.path(), key, name);
      found.push_back(count.get<std::uint64_t>());
    }
    return found;
  };
  const auto type = entry.at("dtype").get<std::string>();
  if (type != "F32" && type != "F16" && type != "BF16") {
    fail("{}: tensor '{}' has the type {}, but this engine supports only F32, F16 and BF16", file.path(), name, type);
  }
  const tw::DType dtype = type == "F32" ? tw::f32 : type == "F16" ? tw::f16 : tw::bf16;
  const std::vector<std::uint64_t> offsets = counts("data_offsets");
  if (offsets.size() != 2) fail("{}: tensor '{}' must have two 'data_offsets'", file.path(), name);
  Stored tensor =
      file.tensor(name, *std::ranges::find(kEncodings, dtype, &Encoding::dtype), counts("shape"), base, offsets[0]);
  if (offsets[1] != offsets[0] + tensor.bytes.size()) {
    fail("{}: tensor '{}' lies from {} to {}, but its shape takes {} bytes", file.path(), name, offsets[0], offsets[1],
         tensor.bytes.size());
  }
  return tensor;
} catch (const json::exception& error) {
  fail("{}: the entry of tensor '{}' is damaged: {}", file.path(), name, error.what());
}

void add_tensors(Tensors& tensors, const File& file, bool has_head) {
  std::uint64_t length = 0;
  std::memcpy(&length, file.read(0, sizeof length, "the length of its header").data(), sizeof length);
  const json header = parse_object(file, file.read(sizeof length, length, "its header"));
  for (const auto& item : header.items()) {
    const std::string& name = item.key();
    // Some files also hold what follows from the rest.
    const bool is_derived = name.ends_with(".rotary_emb.inv_freq") || (!has_head && name == "lm_head.weight");
    if (name == "__metadata__" || is_derived) continue;
    tensors.add(name, tensor_from(file, name, item.value(), sizeof length + length));
  }
}

std::set<std::string> shard_names(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "model.safetensors.index.json";
  if (!std::filesystem::exists(path)) return {"model.safetensors"};
  json index = parse_object(File(path));
  if (!index["weight_map"].is_object()) fail("{}: 'weight_map' must be an object", path.string());
  std::set<std::string> names;
  for (const auto& item : index["weight_map"].items()) {
    if (!item.value().is_string() || item.value().get<std::string>().find('/') != std::string::npos) {
      fail("{}: tensor '{}' must be given the name of a file in that folder", path.string(), item.key());
    }
    names.insert(item.value().get<std::string>());
  }
  return names;
}

}  // namespace

Checkpoint open_safetensors(const std::filesystem::path& folder) {
  const Settings settings = read_settings(File(folder / "config.json"));
  const Config config = config_from(settings);
  const bool has_head = settings.integer("tie_word_embeddings", 0, 0) == 0;
  Tensors tensors(folder);
  for (const std::string& name : shard_names(folder)) add_tensors(tensors, File(folder / name), has_head);
  return tensors.assemble(config, kTransformersNames, has_head);
}

}  // namespace llama
