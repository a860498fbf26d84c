#pragma once

#include <functional>

#include "runtime/compile/variant.hpp"

namespace tw::runtime {

/// TILEWRIGHT_CACHE_DIR, else a folder in XDG_CACHE_HOME or in ~/.cache. Empty if none of them is known.
std::string cache_folder();

/// The linker's hash of the executable or shared library that holds this compiler, in hex. Empty if it has none.
const std::string& build_id();

std::string encode_entry(std::string_view key, const Variant& variant);
/// Empty if `bytes` is damaged, or is for another key.
std::optional<Variant> decode_entry(std::string_view key, std::string_view bytes);

/// The stored variants of one program for one toolchain, as this very build compiled them: a folder with a file for
/// each guard. They are code, so only what no other user can have written is read. Any fault is a miss.
class DiskCache {
 public:
  /// `key` holds all else that affects the binary and the plan.
  explicit DiskCache(const std::string& key);

  std::optional<Variant> find(const std::function<bool(const Guard&)>& suits) const;

  /// Readers see the whole entry or none of it. Warns once if the cache cannot be written.
  void store(const Variant& variant) const;

 private:
  std::string key_;
  std::string root_;    ///< Empty when there is no cache.
  std::string folder_;  ///< Empty also when it cannot be trusted.
};

}  // namespace tw::runtime
