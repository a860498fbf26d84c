#pragma once

#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tw {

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

/// The number that is the whole of `text`.
template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::vector<std::string_view> split(std::string_view text, char separator);

/// Whether a path ends in `extension`, which is in lower case, such as ".py". The path may have it in capitals.
bool has_extension(std::string_view path, std::string_view extension);

/// Without the white space at its ends.
std::string_view trimmed(std::string_view text);

}  // namespace tw
