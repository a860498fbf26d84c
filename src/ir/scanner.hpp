#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "support/diagnostics.hpp"

namespace tw::ir {

/// Splits IR text into words, quoted names, single marks and ends of lines. At the end of the text the token is empty.
class Scanner {
 public:
  explicit Scanner(const SourceFile& file) : rest_(file.text), next_loc_{&file, 1, 1} {
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    take();
  }

  std::string_view peek() const { return token_; }
  const Loc& loc() const { return loc_; }

  std::string_view take() {
    const std::string_view taken = token_;
    skip(rest_.find_first_not_of(" \t\r"));
    if (rest_.starts_with("//")) skip(rest_.find('\n'));
    loc_ = next_loc_;
    token_ = skip(token_length());
    return taken;
  }

  bool accept(std::string_view text) {
    if (token_ != text) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail(fmt::format("'{}'", text));
  }

  /// For `key=value`.
  bool accept_key(std::string_view key) {
    if (!accept(key)) return false;
    expect("=");
    return true;
  }

  [[noreturn]] void fail(std::string_view expected) const {
    const bool is_end = token_.empty() || token_ == "\n";
    fail_at(loc_, "expected {}, found {}", expected,
            is_end ? "the end of the line" : fmt::format("'{}'", token_.substr(0, 60)));
  }

  template <class Number, class... Base>
  Number number(std::size_t prefix = 0, Base... base) {
    Number value{};
    const auto [end, error] = std::from_chars(token_.begin() + prefix, token_.end(), value, base...);
    if (error != std::errc() || end != token_.end()) fail("a number that fits");
    take();
    return value;
  }

  template <class Enum, class Words>
  Enum word(const Words& words, std::string_view what) {
    const auto found = std::find(words.begin(), words.end(), token_);
    if (found == words.end()) fail(what);
    take();
    return static_cast<Enum>(found - words.begin());
  }

  std::string quoted() {
    if (token_.size() < 2 || token_.front() != '"' || token_.back() != '"') fail("a name in quotes");
    std::string name;
    for (std::size_t at = 1; at + 1 < token_.size(); ++at) {
      auto byte = static_cast<std::uint8_t>(token_[at]);
      if (byte == '\\') {
        const std::string_view digits = token_.substr(at + 1, 2);
        if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end())
          fail("two hex digits after \\");
        at += 2;
      }
      name += static_cast<char>(byte);
    }
    take();
    return name;
  }

 private:
  std::size_t token_length() const {
    if (rest_.starts_with('"')) return std::min(rest_.find_first_of("\"\n", 1), rest_.size()) + 1;
    return std::max<std::size_t>(rest_.find_first_of(" \t\r\n()[]{},:=*/\""), 1);
  }

  std::string_view skip(std::size_t length) {
    const std::string_view skipped = rest_.substr(0, length);
    for (const char byte : skipped) {
      if ((byte & 0xC0) != 0x80) ++next_loc_.column;
      if (byte == '\n') next_loc_ = {next_loc_.file, next_loc_.line + 1, 1};
    }
    rest_.remove_prefix(skipped.size());
    return skipped;
  }

  std::string_view rest_;
  std::string_view token_;
  Loc loc_;
  Loc next_loc_;
};

}  // namespace tw::ir
