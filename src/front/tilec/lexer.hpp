#pragma once

#include "front/tilec/token.hpp"

namespace tw::tilec {

/// Splits a file into C's preprocessing tokens, and ends them with an End token.
Tokens tokenize(const SourceFile& file, TextPool& pool);

/// The kind of token that `text` is, or End unless it is exactly one.
Token::Kind classify(std::string_view text);

}  // namespace tw::tilec
