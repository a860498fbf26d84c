#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/diagnostics.hpp"

namespace tw::tilec {

struct Token {
  /// Other is a character that no token starts with. It is a mistake only if it reaches the parser.
  enum class Kind : std::uint8_t { End, Name, Number, Character, String, Punctuator, Other };

  Kind kind = Kind::End;
  bool starts_line = false;
  bool follows_space = false;
  bool is_final = false;  ///< The name of a macro, met within that macro's expansion: it never expands.
  std::string_view text;
  Loc loc;

  bool is(std::string_view spelling) const { return text == spelling; }
  bool is_name() const { return kind == Kind::Name; }
  bool is_end() const { return kind == Kind::End; }
};

using Tokens = std::vector<Token>;

/// "'x'", or "the end of the text".
std::string describe(const Token& token);

/// The tokens' text, with one space wherever there was any.
std::string spell(const Tokens& tokens);

/// Owns the text that tokens and places refer to.
struct TextPool {
  std::vector<std::shared_ptr<const SourceFile>> files;
  std::deque<std::string> pieces;

  const SourceFile& keep(SourceFile file) {
    return *files.emplace_back(std::make_shared<const SourceFile>(std::move(file)));
  }
  std::string_view keep(std::string piece) { return pieces.emplace_back(std::move(piece)); }
};

}  // namespace tw::tilec
