// The host's side of the log that passes/messages.hpp describes.
#pragma once

#include <map>
#include <mutex>

#include "passes/messages.hpp"

namespace tw::runtime {

inline constexpr std::size_t kLogBytes = passes::message_log::kWords * sizeof(Bits);

/// Gives the asserts and prints of a front end's output their numbers, and returns the first; 0 if it has none. The
/// numbers last as long as the process, because a captured graph may use them after its kernel is gone.
Bits register_sites(const ir::Function& lowered);

// These two may be called while a kernel writes to the log.
bool has_failure(const Bits* log);
/// Empty until its record has arrived.
std::optional<KernelError> peek_at_failure(const Bits* log);

// Each empties its part of a log to which no kernel is writing.
std::vector<std::string> take_prints(Bits* log);
std::optional<KernelError> take_failure(Bits* log);

/// Hands the lines to the host's handler, and then throws the failure, if there is one.
void deliver(const std::vector<std::string>& lines, const std::optional<KernelError>& failure);

/// While it lives, the prints that this thread would deliver are dropped.
class MutedPrints {
 public:
  MutedPrints();
  MutedPrints(const MutedPrints&) = delete;
  MutedPrints& operator=(const MutedPrints&) = delete;
  ~MutedPrints();
};

/// A log for each stream of a GPU that has needed one. They are never freed, again for the sake of graphs.
class StreamLogs {
 public:
  /// `allocate` gives memory that both the host and the GPU reach.
  Bits* log_of(void* stream, const std::function<void*(std::size_t bytes)>& allocate);

  /// For a stream that has been waited for, or for all. Of several failures, the others wait for the next call.
  void deliver(std::optional<void*> stream);

 private:
  std::mutex mutex_;
  std::map<void*, Bits*> logs_;
};

}  // namespace tw::runtime
