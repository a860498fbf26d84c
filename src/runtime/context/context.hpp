// What stands behind the public Context. Kernels and plans hold it, and it holds them: the last public handle breaks
// those circles as it goes.
#pragma once

#include <set>

#include "runtime/context/memo.hpp"
#include "runtime/context/thread.hpp"
#include "runtime/serving/bundles.hpp"
#include "runtime/serving/prepared_calls.hpp"
#include "runtime/tuning/results.hpp"
#include "tilewright/context.hpp"
#include "tilewright/tuning.hpp"

namespace tw::runtime {

class Program;
class Recording;

class ContextState : public std::enable_shared_from_this<ContextState> {
 public:
  explicit ContextState(const ContextOptions& options);

  bool is_frozen() const { return is_frozen_.load(std::memory_order_relaxed); }
  void set_frozen(bool is_frozen);
  /// Never 0. It changes whenever another kernel might stand in for one that cannot be compiled.
  std::uint64_t epoch() const { return epoch_.load(std::memory_order_relaxed); }
  void start_epoch() { ++epoch_; }

  /// The live program with that digest, or else `make()`.
  std::shared_ptr<Program> intern(const std::string& digest, const std::function<std::shared_ptr<Program>()>& make);
  std::vector<std::shared_ptr<Program>> live_programs();
  /// It stays, even when no kernel uses it.
  void pin(const std::shared_ptr<Program>& program);

  /// For the operators' kernels, which their plans hold.
  std::shared_ptr<const void> find_kernel(const Key& key) const { return kernels_.find(key); }
  std::shared_ptr<const void> keep_kernel(const Key& key, std::shared_ptr<const void> kernel);

  TuningSettings tuning_settings();
  TuningSettings exchange_tuning_settings(TuningSettings settings);

  /// Lets go of all that holds this object. Its kernels and plans go on working.
  void close();
  bool is_closed() const { return is_closed_; }

  std::atomic<std::int64_t> compiles = 0;
  std::atomic<std::int64_t> disk_hits = 0;
  Memo<Recording> plans;
  Memo<void> expressions;
  Bundles bundles;
  PreparedCalls prepared_calls;
  tuning::Results tuning_results;

 private:
  const std::size_t max_kernels_;
  std::atomic<bool> is_frozen_ = false;
  std::atomic<bool> is_closed_ = false;
  std::atomic<std::uint64_t> epoch_ = 1;
  Memo<void> kernels_{SIZE_MAX};
  Memo<Program> recent_programs_;  ///< For callers that load a module again and again.

  // A BriefLock on this object guards the rest.
  std::unordered_map<std::string, std::weak_ptr<Program>> programs_;
  std::size_t programs_after_sweep_ = 0;
  std::set<std::shared_ptr<Program>> pinned_;
  std::optional<TuningSettings> tuning_settings_;  ///< Read from the environment at first use.
};

/// Never destroyed: at exit the CUDA driver may be gone before it, and other threads may still be at work.
ContextState& default_context();

inline ContextState& current_context() {
  return this_thread.context != nullptr ? *this_thread.context : default_context();
}

}  // namespace tw::runtime
