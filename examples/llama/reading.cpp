#include "reading.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace llama {
namespace {

/// Products of two sizes then fit in 64 bits, and a token's id in a float.
constexpr std::int64_t kMostSize = 1 << 24;
constexpr std::int64_t kMostHeadSize = 512;

double number_in(const Settings& settings, const std::string& key, std::optional<double> fallback) {
  if (!settings.has(key) && fallback) return *fallback;
  if (!settings.has(key)) fail("{}: '{}' is missing", settings.path, key);
  const double* number = std::get_if<double>(&settings.values.at(key));
  if (number == nullptr) fail("{}: '{}' must be a number", settings.path, key);
  return *number;
}

}  // namespace

File::File(const std::filesystem::path& path) : path_(path) {
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);
  if (error) fail("{}: {}", path_, error.message());
  if (size_ == 0) fail("{}: the file is empty", path_);
  const int descriptor = open(path.c_str(), O_RDONLY);
  if (descriptor < 0) fail("{}: {}", path_, std::strerror(errno));
  void* start = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int cause = errno;
  close(descriptor);
  if (start == MAP_FAILED) fail("{}: {}", path_, std::strerror(cause));
  mapping_.reset(static_cast<char*>(start), [size = size_](char* mapped) { munmap(mapped, size); });
}

std::string_view File::read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail("{}: the file is truncated or damaged: it has {} bytes, but {} takes {} from byte {}", path_, size_, what,
         bytes, offset);
  }
  return {mapping_.get() + offset, bytes};
}

Stored File::tensor(const std::string& name, const Encoding& encoding, const std::vector<std::uint64_t>& shape,
                    std::uint64_t base, std::uint64_t offset) const {
  if (shape.empty() || shape.size() > 2 || std::ranges::min(shape) == 0 || std::ranges::max(shape) > kMostSize) {
    fail("{}: tensor '{}' has the shape {}, but must have one or two sides of 1 to {}", path_, name, shape, kMostSize);
  }
  if (shape.back() % encoding.block_length != 0 || (encoding.format && shape.size() == 1)) {
    fail("{}: tensor '{}' has the shape {}, but {} needs a matrix whose rows are blocks of {}", path_, name, shape,
         encoding.name, encoding.block_length);
  }
  const std::uint64_t rows = shape.size() == 2 ? shape[0] : 1;
  const std::uint64_t bytes = rows * (shape.back() / encoding.block_length) * encoding.block_bytes;
  const std::uint64_t start = base + std::min(offset, UINT64_MAX - base);
  return {&encoding, {shape.begin(), shape.end()}, read(start, bytes, fmt::format("tensor '{}'", name)), mapping_};
}

std::int64_t Settings::integer(const std::string& key, std::int64_t least, std::optional<std::int64_t> fallback) const {
  const double number = number_in(*this, key, fallback);
  if (number != std::floor(number) || number < static_cast<double>(least) || number > kMostSize) {
    fail("{}: '{}' is {}, but must be an integer from {} to {}", path, key, number, least, kMostSize);
  }
  return static_cast<std::int64_t>(number);
}

double Settings::positive(const std::string& key, std::optional<double> fallback) const {
  const double number = number_in(*this, key, fallback);
  if (!std::isfinite(number) || number <= 0) fail("{}: '{}' is {}, but must be positive", path, key, number);
  return number;
}

std::string Settings::choice(const std::string& key, const std::vector<std::string>& supported) const {
  if (!has(key)) return supported.front();
  const std::string* text = std::get_if<std::string>(&values.at(key));
  if (text == nullptr) fail("{}: '{}' must be a string", path, key);
  if (std::ranges::count(supported, *text) > 0) return *text;
  fail("{}: '{}' is '{}', but this engine supports only {}", path, key, text->substr(0, 64),
       fmt::join(supported, ", "));
}

void Tensors::add(const std::string& name, Stored tensor) {
  if (!tensors_.emplace(name, std::move(tensor)).second) fail("{}: tensor '{}' is there twice", path_, name);
}

const Stored* Tensors::find(const std::string& name) const {
  return tensors_.contains(name) ? &tensors_.at(name) : nullptr;
}

Stored Tensors::take(const std::string& name, const std::vector<std::int64_t>& shape) {
  const Stored* found = find(name);
  if (found == nullptr) fail("{}: tensor '{}' is missing", path_, name);
  if (found->shape != shape) {
    fail("{}: tensor '{}' has the shape {}, but the configuration asks for {}", path_, name, found->shape, shape);
  }
  return std::move(tensors_.extract(name).mapped());
}

// Tensors that shared their bytes would let a small file fill any memory.
void Tensors::check_no_overlap() const {
  std::multimap<const char*, std::string> by_address;
  for (const auto& [name, tensor] : tensors_) by_address.emplace(tensor.bytes.data(), name);
  for (auto next = by_address.begin(); next != by_address.end();) {
    const auto& [start, name] = *next++;
    if (next != by_address.end() && next->first < start + find(name)->bytes.size()) {
      fail("{}: tensors '{}' and '{}' overlap", path_, name, next->second);
    }
  }
}

Checkpoint Tensors::assemble(const Config& config, const TensorNames& names, bool has_head) {
  check_no_overlap();
  const std::int64_t width = config.width, hidden = config.hidden;
  const std::int64_t queries = config.heads * config.head_size, keys = config.key_heads * config.head_size;
  Checkpoint model{.config = config,
                   .embedding = take(names.embedding + ".weight", {config.vocabulary, width}),
                   .norm = take(names.norm + ".weight", {width})};
  if (has_head) model.head = take(names.head + ".weight", {config.vocabulary, width});
  for (int number = 0; number < config.layers; ++number) {
    auto name = names.of_layer.begin();
    const auto next = [&](const std::vector<std::int64_t>& shape) {
      return take(fmt::format("{}.{}.{}.weight", names.layer, number, *name++), shape);
    };
    model.layers.push_back({next({width}), next({queries, width}), next({keys, width}), next({keys, width}),
                            next({width, queries}), next({width}), next({hidden, width}), next({hidden, width}),
                            next({width, hidden})});
    if (const StoredLayer& layer = model.layers.back(); layer.gate.encoding != layer.up.encoding) {
      fail("{}: layer {} has its gate in {} and its up projection in {}, but they must have one type", path_, number,
           layer.gate.encoding->name, layer.up.encoding->name);
    }
  }
  if (!tensors_.empty()) fail("{}: tensor '{}' is no part of a Llama model", path_, tensors_.begin()->first);
  return model;
}

void set_frequencies(Config& config, double base, const std::string& path) {
  if (config.heads % config.key_heads != 0) {
    fail("{}: {} query heads cannot share {} key heads evenly", path, config.heads, config.key_heads);
  }
  if (config.head_size % 2 != 0 || config.head_size > kMostHeadSize) {
    fail("{}: a head has {} features, but must have an even number up to {}", path, config.head_size, kMostHeadSize);
  }
  for (int feature = 0; feature < config.head_size; feature += 2) {
    config.frequencies.push_back(std::pow(base, -feature / static_cast<double>(config.head_size)));
  }
}

Checkpoint open_checkpoint(const std::filesystem::path& path) {
  if (path.extension() == ".safetensors") fail("{}: name its folder, which also holds config.json", path.string());
  return std::filesystem::is_directory(path) ? open_safetensors(path) : open_gguf(path);
}

}  // namespace llama
