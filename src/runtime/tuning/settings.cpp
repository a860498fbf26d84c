#include <mutex>
#include <utility>

#include "runtime/report.hpp"
#include "runtime/system.hpp"
#include "tilewright/tuning.hpp"

namespace tw {
namespace {

bool switch_named(const char* variable) {
  const std::string text = runtime::environment(variable);
  if (text == "0" || text == "off" || text == "false") return false;
  if (text.empty() || text == "1" || text == "on" || text == "true") return true;
  runtime::refuse("{} is '{}', but must be 0 or 1", variable, text);
}

TuningSettings from_environment() {
  TuningSettings settings{.enabled = switch_named("TILEWRIGHT_TUNING"),
                          .save_buffers = switch_named("TILEWRIGHT_TUNING_SAVE_BUFFERS"),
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
