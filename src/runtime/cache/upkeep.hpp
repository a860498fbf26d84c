// Keeps the disk cache within its size. Only files that are named as the cache names its own are counted or removed.
#pragma once

#include <cstdint>
#include <string>

namespace tw::runtime {

/// TILEWRIGHT_CACHE_SIZE, such as "500M", or else 1 GiB. Throws a CallError for a value that is no size.
std::int64_t cache_limit();

struct CacheUsage {
  std::int64_t entries = 0;
  std::int64_t bytes = 0;  ///< In whole blocks of the disk.
};

CacheUsage cache_usage(const std::string& root);

/// Removes entries, those that were used longest ago first, until at most `bytes` are left. Returns what is left.
CacheUsage trim_cache(const std::string& root, std::int64_t bytes);

/// Counts an entry that has just been stored, and trims the cache if that takes it past the limit.
void count_stored_entry(const std::string& root, std::int64_t bytes);

/// The folder of `root` that holds this format's entries. Empty if it exists but is not the user's alone.
std::string entries_folder(const std::string& root);

}  // namespace tw::runtime
