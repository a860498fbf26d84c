#pragma once

#include <cstdint>
#include <string>

#include "support/files.hpp"

namespace tw::test {

/// What `tilewright compile WORDS --emit aot --name k` writes, built as strict C and loaded.
class Exported {
 public:
  /// Throws with the message of whichever step fails.
  Exported(const std::string& tool, const std::string& words);
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  ~Exported();

  /// The types of `args` must be those of the launcher. Returns "", or else the status and the message.
  template <class... Args>
  std::string launch(void* stream, std::int64_t x, std::int64_t y, std::int64_t z, Args... args) const {
    using Launcher = int(void*, std::int64_t, std::int64_t, std::int64_t, Args...);
    return outcome(reinterpret_cast<Launcher*>(symbol("k_launch"))(stream, x, y, z, args...));
  }

  std::string load() const { return outcome(reinterpret_cast<int (*)()>(symbol("k_load"))()); }
  void unload() const { reinterpret_cast<void (*)()>(symbol("k_unload"))(); }
  std::string header() const { return read_file(folder_ / "the kernel.h").value(); }

 private:
  void* symbol(const char* name) const;
  std::string outcome(int status) const;

  TemporaryFolder folder_;
  void* library_;
};

}  // namespace tw::test
