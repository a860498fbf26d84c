#pragma once

#include <functional>
#include <span>
#include <unordered_map>

#include "front/tilec/token.hpp"

namespace tw::tilec {

struct Macro {
  bool takes_arguments = false;
  bool is_variadic = false;  ///< The last parameter takes all remaining arguments.
  bool is_expanding = false;
  std::unordered_map<std::string_view, int> parameters;  ///< With their positions.
  Tokens body;
};

/// The macros of one translation unit, and what their expansion has cost so far.
class Macros {
 public:
  explicit Macros(TextPool& pool) : pool_(pool) {}

  /// Takes what follows `#define`. A later definition replaces an earlier one.
  void define(std::span<const Token> line, const Loc& directive);
  void undefine(std::string_view name) { by_name_.erase(name); }
  bool is_defined(std::string_view name) const;

  /// Expands the tokens that `read` gives until its End token, which is left out. Tokens of a macro's body take the
  /// place of its use, and those of arguments keep their own.
  Tokens expand(const std::function<Token()>& read);

  /// In a condition, `defined` is an operator.
  Tokens expand(std::span<const Token> tokens, bool is_condition = false);

 private:
  class Expander;
  class Substitution;

  void spend(const Token& token, const Loc& use);

  TextPool& pool_;
  std::deque<Macro> definitions_;  ///< Never shrinks: a directive among a macro's arguments may remove that macro.
  std::unordered_map<std::string_view, Macro*> by_name_;
  int tokens_spent_ = 0;
  std::size_t bytes_spent_ = 0;
};

}  // namespace tw::tilec
