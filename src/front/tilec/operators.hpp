#pragma once

#include <string_view>

#include "ir/elementwise.hpp"

namespace tw::tilec {

struct BinaryOperator {
  enum class Kind : std::uint8_t { Arithmetic, Bitwise, Shift, Comparison, Logical, Product, Range, Comma };

  std::string_view spelling;
  int precedence;  ///< Higher binds tighter. All associate to the left.
  Kind kind;
  ir::Fn fn = ir::Fn::Add;
};

inline constexpr BinaryOperator kComma = {",", 0, BinaryOperator::Kind::Comma};

/// The operators that bind tighter than `?:`; null for any other text.
inline const BinaryOperator* find_binary_operator(std::string_view spelling) {
  using enum BinaryOperator::Kind;
  using ir::Fn;
  static constexpr BinaryOperator kOperators[] = {{"||", 1, Logical, Fn::Or},
                                                  {"&&", 2, Logical, Fn::And},
                                                  {"|", 3, Bitwise, Fn::Or},
                                                  {"^", 4, Bitwise, Fn::Xor},
                                                  {"&", 5, Bitwise, Fn::And},
                                                  {"==", 6, Comparison, Fn::Eq},
                                                  {"!=", 6, Comparison, Fn::Ne},
                                                  {"<", 7, Comparison, Fn::Lt},
                                                  {"<=", 7, Comparison, Fn::Le},
                                                  {">", 7, Comparison, Fn::Gt},
                                                  {">=", 7, Comparison, Fn::Ge},
                                                  {"<<", 8, Shift, Fn::Shl},
                                                  {">>", 8, Shift, Fn::Shr},
                                                  {"+", 9, Arithmetic, Fn::Add},
                                                  {"-", 9, Arithmetic, Fn::Sub},
                                                  {"*", 10, Arithmetic, Fn::Mul},
                                                  {"/", 10, Arithmetic, Fn::Div},
                                                  {"%", 10, Arithmetic, Fn::Rem},
                                                  {"@", 11, Product},
                                                  {"...", 12, Range}};
  for (const BinaryOperator& candidate : kOperators) {
    if (candidate.spelling == spelling) return &candidate;
  }
  return nullptr;
}

}  // namespace tw::tilec
