// The operators and functions that take complex numbers, in terms of their parts.
#pragma once

#include <string>
#include <string_view>

namespace tw::ops {

/// Formats over the first operand's parts, {0} and {1}, and the second's, {2} and {3}.
struct ComplexRule {
  std::string_view name;
  int operands;
  std::string_view real;
  std::string_view imaginary;  ///< Empty if the result is real.
  bool gives_bool = false;
};

/// Null if there is none.
const ComplexRule* find_complex_rule(std::string_view name, int operands);
/// For a message.
std::string complex_rule_names();

}  // namespace tw::ops
