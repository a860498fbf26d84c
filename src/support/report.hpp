#pragma once

#include "support/text.hpp"
#include "tilewright/error.hpp"

namespace tw {

/// Throws a CallError.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw CallError(fmt::format(format, std::forward<Args>(args)...));
}

/// Tells the host's warning handler.
void warn(std::string_view message);

}  // namespace tw
