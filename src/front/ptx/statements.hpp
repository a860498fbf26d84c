// The text of inline PTX, cut into instructions.
#pragma once

#include <string>
#include <vector>

namespace tw::front::ptx {

/// "@!p cvt.rn.f16x2.f32 d, a, b" has the guard "!p", the name "cvt", three suffixes and three operands.
struct Statement {
  std::string text;
  std::string guard;
  std::string name;
  std::vector<std::string> suffixes;
  std::vector<std::vector<std::string>> operands;  ///< A vector, as "{low, high}", has several parts.
};

/// Without comments, declarations and the braces of blocks.
std::vector<Statement> statements_of(std::string_view text);

}  // namespace tw::front::ptx
