#include "runtime/report.hpp"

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
  if (handler) handler(message);
}

}  // namespace tw
