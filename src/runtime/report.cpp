#include "runtime/report.hpp"

#include <cstdio>
#include <mutex>
#include <utility>

#include "tilewright/warnings.hpp"

namespace tw {
namespace {

std::mutex handler_mutex;

WarningHandler& current_handler() {
  static auto* handler = new WarningHandler;
  return *handler;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const std::lock_guard lock(handler_mutex);
  return std::exchange(current_handler(), std::move(handler));
}

void runtime::warn(std::string_view message) {
  WarningHandler handler;
  {
    const std::lock_guard lock(handler_mutex);
    handler = current_handler();
  }
  if (handler) return handler(message);
  std::fprintf(stderr, "tilewright: warning: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tw
