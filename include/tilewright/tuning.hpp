// What governs the autotuner, in the calling thread's Context. A kernel's own part is in KernelOptions.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "tilewright/error.hpp"

namespace tw {

/// A kernel that is sound, but too large for the device. The tuner skips such a configuration.
class TW_API OutOfResources : public KernelError {
 public:
  OutOfResources(const KernelError& error, std::string resource, std::int64_t required, std::int64_t limit)
      : KernelError(error), resource_(std::move(resource)), required_(required), limit_(limit) {}

  /// Such as "shared memory", which counts bytes.
  const std::string& resource() const { return resource_; }
  std::int64_t required() const { return required_; }
  std::int64_t limit() const { return limit_; }

 private:
  std::string resource_;
  std::int64_t required_;
  std::int64_t limit_;
};

/// One step of a tuning. Its views last until the handler returns.
struct TuningProgress {
  /// Each candidate is Compiled and Timed, or else Skipped, unless time runs out. Chosen comes last.
  enum class Step { Compiled, Timed, Skipped, Chosen };

  Step step = Step::Compiled;
  std::string_view kernel;
  std::string_view key;
  std::string_view candidate;
  std::string_view reason;  ///< Why it was skipped.
  double seconds = 0;       ///< Of one run of the candidate, once it is timed.
  double fraction = 0;      ///< How much of the tuning is done, from 0 to 1.
  double elapsed_seconds = 0;
};

/// Each starts from the environment variable that is named beside it.
struct TuningSettings {
  /// TILEWRIGHT_TUNING=0 turns it off: a launch then takes the remembered configuration, or else the first that fits.
  bool enabled = true;
  /// TILEWRIGHT_TUNING_SAVE_BUFFERS=0 turns it off: candidates then run again and again on the caller's data.
  bool save_buffers = true;
  /// TILEWRIGHT_TUNING_CPU_SECONDS. On the CPU no further candidate is started after this long.
  double cpu_seconds = 10;
  /// TILEWRIGHT_TUNING_FILE. Where results are kept. Empty means tuning.json in the cache's folder.
  std::string file;
  /// Called on the thread that tunes. If it throws, the buffers are restored and the launch throws that.
  std::function<void(const TuningProgress&)> progress;
};

TW_API TuningSettings tuning_settings();

/// Returns the settings that were in force. Kernels keep the choices that they have already made.
TW_API TuningSettings set_tuning_settings(TuningSettings settings);

}  // namespace tw
