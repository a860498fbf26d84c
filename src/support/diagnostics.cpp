#include "support/diagnostics.hpp"

#include <algorithm>

#include "support/resources.hpp"
#include "tilewright/tuning.hpp"

namespace tw {
namespace {

/// The source line and a caret under `column`. Of a very long line it shows only the part near the caret.
std::string excerpt(std::string_view line, int column) {
  constexpr int kContext = 100;
  std::string shown;
  std::string caret;
  int at = 0;
  for (const char byte : line) {
    const bool starts_character = (byte & 0xC0) != 0x80;
    if (starts_character) ++at;
    if (at < column - kContext) continue;
    if (at > column + kContext) break;
    shown += byte != '\t' && static_cast<unsigned char>(byte) < ' ' ? ' ' : byte;
    if (starts_character && at < column) caret += byte == '\t' ? '\t' : ' ';
  }
  return shown.empty() ? "" : fmt::format("\n{}\n{}^", shown, caret);
}

KernelError error_at(const Loc& loc, std::string_view cause) {
  std::string message = fmt::format("{}: error: {}", to_string(loc), cause);
  if (loc.file != nullptr) message += excerpt(line_of(loc.file->text, loc.line), loc.column);
  return {message, loc.file != nullptr ? loc.file->path : "", loc.line, loc.column};
}

}  // namespace

std::string_view line_of(std::string_view text, int line) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (int skipped = 1; skipped < line; ++skipped) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + 1);
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

std::string to_string(const Loc& loc) {
  return fmt::format("{}:{}:{}", loc.file != nullptr ? loc.file->path : "<generated>", loc.line, loc.column);
}

void fail_at(const Loc& loc, std::string_view cause) { throw error_at(loc, cause); }

void fail_for_lack_of(std::string resource, std::int64_t required, std::int64_t limit, const Loc& loc,
                      std::string_view cause) {
  throw OutOfResources(error_at(loc, cause), std::move(resource), required, limit);
}

void internal_error(std::string_view what) { throw InternalError(fmt::format("internal error: {}", what)); }

}  // namespace tw
