#pragma once

#include <functional>
#include <string_view>

#include "tilewright/export.hpp"

namespace tw {

using WarningHandler = std::function<void(std::string_view message)>;

/// Warnings go to `handler` from now on, on the thread that caused them. With none, as at the start, they go to
/// standard error. Returns the handler that was in force.
TW_API WarningHandler set_warning_handler(WarningHandler handler);

}  // namespace tw
