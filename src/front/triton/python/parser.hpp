#pragma once

#include "front/triton/python/ast.hpp"
#include "front/triton/python/lexer.hpp"

namespace tw::triton {

/// Recursive descent over Python 3.12. Its parts are in parse_*.cpp.
class Parser {
 public:
  explicit Parser(Tree& tree) : tree_(tree), tokens_(tokenize(*tree.file)) {}

  void parse_file();

 private:
  const Token& peek(int ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[at_ + 1 < tokens_.size() ? at_++ : at_]; }
  /// A keyword or a symbol.
  bool sees(std::string_view text, int ahead = 0) const;
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  bool accept(std::string_view text);
  bool accept(Token::Kind kind);
  void expect(std::string_view text);
  std::string_view identifier();
  [[noreturn]] void unexpected(std::string_view wanted) const;

  // parse_statements.cpp
  Stmt& make(Stmt::Kind kind, const Loc& loc);
  void note_local(std::string_view name);
  void note_target(Stmt& stmt, const Expr* target);
  Suite suite();
  Suite else_suite();
  void statement(Suite& into);
  void simple_statements(Suite& into);
  const Stmt& simple_statement();
  const Stmt& assignment();
  void imports(Suite& into);
  std::string dotted_name();
  const Stmt& if_statement();
  const Stmt& loop();
  const Stmt& try_statement();
  const Stmt& with_statement();
  const Stmt& declaration();
  const Stmt& definition();
  std::vector<Formal> formals(std::string_view closer);
  bool opens_block() const;
  const Stmt& match_statement();

  // parse_expressions.cpp
  Expr& make(Expr::Kind kind, const Loc& loc, Exprs operands = {});
  const Expr* unsupported(const Loc& loc, std::string what, Exprs parts = {});
  bool starts_expression() const;
  /// One item, or a tuple without brackets.
  const Expr* list_of(const Expr* (Parser::*item)());
  const Expr* expressions() { return list_of(&Parser::item); }
  const Expr* item();
  const Expr* target();
  const Expr* test();
  const Expr* lambda();
  const Expr* logical(Expr::Kind kind);
  const Expr* comparison();
  const Expr* binary(int level);
  const Expr* unary();
  const Expr* postfix();
  const Expr* argument();
  const Expr* index();
  const Expr* atom();
  const Expr* display(Expr::Kind kind, std::string_view closer);
  const Expr* entry();
  const Expr* comprehension(const Expr* element, char bracket);

  // parse_literals.cpp
  const Expr* number();
  const Expr* strings();

  Tree& tree_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  Stmt* scope_ = nullptr;  ///< The function or the class that is being read.
};

bool is_keyword(std::string_view name);

}  // namespace tw::triton
