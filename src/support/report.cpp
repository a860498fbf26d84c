#include "support/report.hpp"

#include <cstdio>
#include <utility>

#include "support/locks.hpp"
#include "tilewright/warnings.hpp"

namespace tw {
namespace {

WarningHandler& current_handler() {
  static auto* handler = new WarningHandler;
  return *handler;
}

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  const BriefLock lock(&current_handler());
  return std::exchange(current_handler(), std::move(handler));
}

void warn(std::string_view message) {
  WarningHandler handler;
  {
    const BriefLock lock(&current_handler());
    handler = current_handler();
  }
  if (handler) return handler(message);
  std::fprintf(stderr, "tilewright: warning: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tw
