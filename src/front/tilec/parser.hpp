#pragma once

#include <unordered_map>

#include "front/tilec/ast.hpp"

namespace tw::tilec {

/// Recursive descent over preprocessed tokens. Its parts are in parser.cpp and parse_*.cpp.
class Parser {
 public:
  /// `tokens` end with an End token.
  Parser(const Tokens& tokens, Program& program);

  void parse_file();
  /// For a text that is one expression and nothing else. `names` hide any types of the same names.
  const Expr* parse_lone_expression(const std::vector<std::string_view>& names);

 private:
  /// What a name stands for: a variable or a type.
  struct Symbol {
    const Variable* variable = nullptr;
    const TypeSpec* type = nullptr;
    int depth = 0;
  };

  /// The words in front of a declarator.
  struct Specifiers {
    Variable common;  ///< The type and attributes that all the declarators share.
    bool is_typedef = false;
    bool is_global = false;
    bool is_helper = false;  ///< `__device__` or `inline`.
    bool is_static = false;
  };

  // parser.cpp: tokens and scopes.
  const Token& peek(int ahead = 0) const;
  const Token& take();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  [[noreturn]] void fail_expecting(std::string_view what) const;
  static bool is_identifier(const Token& token);
  void open_scope() { scopes_.emplace_back(); }
  void close_scope();
  void declare(std::string_view name, const Loc& loc, Symbol symbol);
  Symbol lookup(std::string_view name) const;
  const TypeSpec* named_type(const Token& token) const;
  Expr& make(Expr::Kind kind, const Loc& loc, std::vector<const Expr*> operands = {});
  Stmt& make(Stmt::Kind kind, const Loc& loc, const Expr* value = nullptr);

  // parse_types.cpp
  bool starts_type(const Token& token) const;
  Specifiers specifiers();
  bool storage_class(Specifiers& specifiers);
  bool qualifier(Variable& variable);
  bool attribute(Variable& variable);
  std::optional<TypeSpec> base_type();
  void enumeration();
  Variable declarator(const Specifiers& specifiers);
  const TypeSpec* type_name();

  // parse_declarations.cpp
  void declaration(std::vector<const Stmt*>& statements);
  const Expr* initializer();
  const Variable* define_variable(Variable variable, const Specifiers& specifiers);
  void function(const Variable& head, const Specifiers& specifiers);
  void parameters(FunctionDef& function);
  const Stmt* static_assertion();

  // parse_statements.cpp
  const Stmt* statement();
  const Stmt* scoped_statement();
  const Stmt* block();
  void block_item(std::vector<const Stmt*>& statements);
  const Expr* parenthesized();
  const Stmt* if_statement();
  const Stmt* loop();
  const Stmt* loop_body();
  const Stmt* switch_statement();
  const Stmt* jump();

  // parse_expressions.cpp
  const Expr* expression();
  const Expr* assignment();
  const Expr* assign(Expr::Kind kind, const Token& token, const Expr* target, const Expr* value);
  const Expr* conditional();
  const Expr* binary(int precedence);
  const Expr* unary();
  const Expr* size_of();
  const Expr* postfix(const Expr* operand);
  const Expr* primary();
  const Expr* call(const Token& name);
  Subscript subscript();

  const Tokens& tokens_;
  Program& program_;
  int position_ = 0;
  std::unordered_map<std::string_view, std::vector<Symbol>> symbols_;  ///< The innermost meaning is last.
  std::vector<std::vector<std::string_view>> scopes_;
  FunctionDef* function_ = nullptr;
  std::vector<const Variable*> assignments_;  ///< Every target so far, from which loops take their share.
  int open_loops_ = 0;
  int open_switches_ = 0;
};

}  // namespace tw::tilec
