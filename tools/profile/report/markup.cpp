#include "profile/report/markup.hpp"

#include <algorithm>
#include <bit>

namespace tw::profile {
namespace {

/// The bytes of the character that `text` starts with, or 0 if that is no UTF-8, or a control character.
std::size_t character_size(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) return first >= ' ' || first == '\n' || first == '\t' ? 1 : 0;
  const std::size_t size = std::countl_one(first);
  if (first < 0xC2 || first > 0xF4 || size > text.size()) return 0;
  return std::ranges::all_of(text.substr(1, size - 1), [](char byte) { return (byte & 0xC0) == 0x80; }) ? size : 0;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string markup;
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    switch (text.front()) {
      case '&': markup += "&amp;"; break;
      case '<': markup += "&lt;"; break;
      case '>': markup += "&gt;"; break;
      case '"': markup += "&quot;"; break;
      case '\'': markup += "&#39;"; break;
      default: markup += size > 0 ? text.substr(0, size) : "\xEF\xBF\xBD";
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return markup;
}

}  // namespace tw::profile
