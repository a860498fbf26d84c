#pragma once

#include <vector>

#include "support/diagnostics.hpp"

namespace tw::triton {

/// An f-string is FormatStart, then Text tokens and fields, then FormatEnd. A field is FieldStart, the tokens of its
/// expression, and a FieldEnd whose text is what follows the expression, such as "!r:>8".
struct Token {
  enum class Kind : std::uint8_t {
    Name,
    Number,
    String,  ///< With its prefix and its quotes.
    Symbol,
    FormatStart,
    Text,
    FieldStart,
    FieldEnd,
    FormatEnd,
    Newline,
    Indent,
    Dedent,
    End,
  };

  Kind kind = Kind::End;
  std::string_view text;
  Loc loc;
};

/// The tokens of Python 3.12, which point into `file`.
std::vector<Token> tokenize(const SourceFile& file);

/// Whether the prefix of a String or a FormatStart has `letter`, in either case.
bool has_prefix(std::string_view token, char letter);

}  // namespace tw::triton
