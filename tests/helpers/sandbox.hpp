#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "tilewright/context.hpp"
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

/// For its lifetime this thread has a new context, the disk cache starts empty, compiles are counted from 0, and
/// warnings are collected.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  /// Takes another context, and so forgets what a new process would not know.
  void restart();
  const Context& context() const { return context_; }

  std::int64_t compiles() const;
  std::int64_t disk_hits() const;
  /// The paths of the disk cache's files.
  std::vector<std::string> cache_entries() const;

  const TemporaryFolder folder;
  std::vector<std::string> warnings;

 private:
  ScopedVariable cache_{"TILEWRIGHT_CACHE_DIR", folder / "the cache"};
  WarningHandler handler_before_;
  Context context_;
  std::optional<Context::Scope> scope_{context_};
  // Those of the earlier contexts.
  std::int64_t compiles_ = 0;
  std::int64_t disk_hits_ = 0;
};

}  // namespace tw::test
