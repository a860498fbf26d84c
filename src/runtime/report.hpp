#pragma once

#include <fmt/core.h>

#include "tilewright/error.hpp"

namespace tw::runtime {

/// Throws a CallError.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw CallError(fmt::format(format, std::forward<Args>(args)...));
}

/// Tells the host's warning handler.
void warn(std::string_view message);

/// "a, b, c", where `text_of` gives each item's text.
template <class Items, class TextOf>
std::string join(const Items& items, TextOf text_of, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    text += text_of(item);
    before = separator;
  }
  return text;
}

template <class Items>
std::string join(const Items& items) {
  return join(items, [](const auto& item) { return fmt::format("{}", item); });
}

}  // namespace tw::runtime
