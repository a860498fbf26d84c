#pragma once

#include "front/tilec/token.hpp"
#include "support/scalar.hpp"

namespace tw::tilec {

struct Literal {
  DType type = i32;
  Bits bits = 0;
};

/// The type and value of a Number or Character token, by C's rules.
Literal read_literal(const Token& token);

/// The bytes of a String token.
std::string read_string(const Token& token);

}  // namespace tw::tilec
