#include <mutex>
#include <utility>

#include "runtime/report.hpp"
#include "runtime/system.hpp"
#include "tilewright/tuning.hpp"

namespace tw {
namespace {

TuningSettings from_environment() {
  TuningSettings settings{.enabled = runtime::environment_switch("TILEWRIGHT_TUNING", true),
                          .save_buffers = runtime::environment_switch("TILEWRIGHT_TUNING_SAVE_BUFFERS", true),
                          .file = runtime::environment("TILEWRIGHT_TUNING_FILE")};
  if (const std::string text = runtime::environment("TILEWRIGHT_TUNING_CPU_SECONDS"); !text.empty()) {
    settings.cpu_seconds = runtime::parse_number<double>(text).value_or(-1);
    if (!(settings.cpu_seconds >= 0)) {
      runtime::refuse("TILEWRIGHT_TUNING_CPU_SECONDS is '{}', but must be a number, 0 or more", text);
    }
  }
  return settings;
}

std::mutex mutex;

/// Never destroyed: the handler may belong to an interpreter that has already ended.
TuningSettings& current() {
  static auto* settings = new TuningSettings(from_environment());
  return *settings;
}

}  // namespace

TuningSettings tuning_settings() {
  const std::lock_guard lock(mutex);
  return current();
}

TuningSettings set_tuning_settings(TuningSettings settings) {
  if (!(settings.cpu_seconds >= 0)) runtime::refuse("cpu_seconds is {}, but must be 0 or more", settings.cpu_seconds);
  const std::lock_guard lock(mutex);
  return std::exchange(current(), std::move(settings));
}

}  // namespace tw
