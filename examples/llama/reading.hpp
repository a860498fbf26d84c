// What the readers of both formats share. No number of a file is used before it has been checked.
#pragma once

#include <map>
#include <variant>

#include "checkpoint.hpp"

namespace llama {

class File {
 public:
  explicit File(const std::filesystem::path& path);

  const std::string& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  /// `what` names those bytes, in case the file ends before them.
  std::string_view read(std::uint64_t offset, std::uint64_t bytes, std::string_view what) const;
  /// A tensor whose data starts `offset` bytes after `base`.
  Stored tensor(const std::string& name, const Encoding& encoding, const std::vector<std::uint64_t>& shape,
                std::uint64_t base, std::uint64_t offset) const;

 private:
  std::string path_;
  std::uint64_t size_ = 0;
  std::shared_ptr<const char> mapping_;
};

/// The numbers and strings that describe a model. A key that has no fallback is required.
struct Settings {
  std::string path;
  std::map<std::string, std::variant<double, std::string>> values;

  bool has(const std::string& key) const { return values.contains(key); }
  std::int64_t integer(const std::string& key, std::int64_t least, std::optional<std::int64_t> fallback = {}) const;
  double positive(const std::string& key, std::optional<double> fallback = {}) const;
  /// One of `supported`, by default the first.
  std::string choice(const std::string& key, const std::vector<std::string>& supported) const;
};

/// What a format calls each tensor, less ".weight". A layer's are `layer`, its number, and one of `of_layer`.
struct TensorNames {
  std::string embedding, norm, head, layer;
  std::array<std::string, 9> of_layer;  ///< In the order of StoredLayer.
};

class Tensors {
 public:
  explicit Tensors(std::string path) : path_(std::move(path)) {}

  void add(const std::string& name, Stored tensor);
  const Stored* find(const std::string& name) const;
  Stored take(const std::string& name, const std::vector<std::int64_t>& shape);
  /// Takes all that are left. One that has no place in the model, such as a bias, is an error.
  Checkpoint assemble(const Config& config, const TensorNames& names, bool has_head);

 private:
  void check_no_overlap() const;

  std::string path_;
  std::map<std::string, Stored> tensors_;
};

/// Checks the heads of `config`, and gives it the unscaled frequencies.
void set_frequencies(Config& config, double base, const std::string& path);

Checkpoint open_safetensors(const std::filesystem::path& folder);
Checkpoint open_gguf(const std::filesystem::path& path);

}  // namespace llama
