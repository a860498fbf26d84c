#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/system.hpp"
#include "tilewright/warnings.hpp"

namespace tw::test {

/// Sets an environment variable for its lifetime.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// For its lifetime the caches start empty, compiles are counted from 0, and warnings are collected.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  std::int64_t compiles() const;
  std::int64_t disk_hits() const;
  /// The paths of the disk cache's files.
  std::vector<std::string> cache_entries() const;

  const runtime::TemporaryFolder folder;
  std::vector<std::string> warnings;

 private:
  ScopedVariable cache_{"TILEWRIGHT_CACHE_DIR", folder / "the cache"};
  WarningHandler handler_before_;
  std::int64_t compiles_before_;
  std::int64_t disk_hits_before_;
};

}  // namespace tw::test
