#include "front/tilec/parser.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {

using Kind = Stmt::Kind;

const Stmt* Parser::statement() {
  const Token& first = peek();
  const Nesting nesting(first.loc);
  if (first.is("{")) {
    open_scope();
    const Stmt* inner = block();
    close_scope();
    return inner;
  }
  if (first.is("if")) return if_statement();
  if (first.is("for") || first.is("while") || first.is("do")) return loop();
  if (first.is("switch")) return switch_statement();
  if (first.is("break") || first.is("continue") || first.is("return")) return jump();
  if (first.is("static_assert") || first.is("_Static_assert")) return static_assertion();
  if (accept(";")) return &make(Kind::Block, first.loc);
  if (first.is("case") || first.is("default")) {
    fail_at(first.loc, "{} must stand directly in the braces of a switch", describe(first));
  }
  if (first.is("goto") || (is_identifier(first) && peek(1).is(":"))) {
    fail_at(first.loc, "goto and labels are not supported; use break, continue or return");
  }
  if (first.is("__shared__")) fail_at(first.loc, "there is no __shared__: the compiler decides where a tile is kept");
  if (is_identifier(first) && is_identifier(peek(1)) && lookup(first.text).variable == nullptr) {
    fail_at(first.loc, "{} is not the name of a type", describe(first));
  }
  const Stmt& result = make(Kind::Expression, first.loc, expression());
  expect(";");
  return &result;
}

/// The arm of a branch or the body of a loop. As in C++, it may be a declaration.
const Stmt* Parser::scoped_statement() {
  open_scope();
  const Stmt* result = nullptr;
  if (starts_type(peek())) {
    Stmt& declarations = make(Kind::Block, peek().loc);
    declaration(declarations.children);
    result = &declarations;
  } else {
    result = statement();
  }
  close_scope();
  return result;
}

/// Braces, in the scope that is open.
const Stmt* Parser::block() {
  Stmt& result = make(Kind::Block, peek().loc);
  expect("{");
  while (!accept("}")) block_item(result.children);
  return &result;
}

void Parser::block_item(std::vector<const Stmt*>& statements) {
  if (peek().is_end()) fail_expecting("'}'");
  if (starts_type(peek())) return declaration(statements);
  statements.push_back(statement());
}

const Expr* Parser::parenthesized() {
  const Nesting nesting(peek().loc);
  expect("(");
  const Expr* inner = expression();
  expect(")");
  return inner;
}

const Stmt* Parser::if_statement() {
  const Loc loc = take().loc;
  const Kind kind = accept("constexpr") ? Kind::IfConstexpr : Kind::If;
  Stmt& result = make(kind, loc, parenthesized());
  result.children.push_back(scoped_statement());
  if (accept("else")) result.children.push_back(scoped_statement());
  return &result;
}

const Stmt* Parser::loop_body() {
  ++open_loops_;
  const Stmt* body = scoped_statement();
  --open_loops_;
  return body;
}

/// Gives a block that holds the first clause of a `for`, if any, and then the loop.
const Stmt* Parser::loop() {
  const Token& keyword = take();
  Stmt& outer = make(Kind::Block, keyword.loc);
  Stmt& loop = make(keyword.is("do") ? Kind::DoLoop : Kind::Loop, keyword.loc);
  open_scope();
  if (keyword.is("for")) {
    expect("(");
    if (starts_type(peek())) {
      declaration(outer.children);
    } else if (!accept(";")) {
      const Loc loc = peek().loc;
      outer.children.push_back(&make(Kind::Expression, loc, expression()));
      expect(";");
    }
  }

  const int older = function_->variable_count;
  const std::size_t first_assignment = assignments_.size();
  if (keyword.is("do")) {
    loop.children = {loop_body()};
    expect("while");
    loop.value = parenthesized();
    expect(";");
  } else {
    if (keyword.is("while") || !peek().is(";")) loop.value = keyword.is("for") ? expression() : parenthesized();
    loop.test_assigns = assignments_.size() > first_assignment;
    if (keyword.is("for")) {
      expect(";");
      if (!peek().is(")")) loop.step = expression();
      expect(")");
    }
    loop.children = {loop_body()};
  }
  close_scope();

  std::map<int, const Variable*> assigned;
  for (std::size_t i = first_assignment; i < assignments_.size(); ++i) {
    if (assignments_[i]->index < older) assigned.emplace(assignments_[i]->index, assignments_[i]);
  }
  for (const auto& [index, variable] : assigned) loop.assigned.push_back(variable);
  assignments_.resize(first_assignment);
  assignments_.insert(assignments_.end(), loop.assigned.begin(), loop.assigned.end());

  if (outer.children.empty()) return &loop;
  outer.children.push_back(&loop);
  return &outer;
}

const Stmt* Parser::switch_statement() {
  const Loc loc = take().loc;
  Stmt& result = make(Kind::Switch, loc, parenthesized());
  expect("{");
  open_scope();
  ++open_switches_;
  while (!accept("}")) {
    if (!peek().is("case") && !peek().is("default")) {
      block_item(result.children);
      continue;
    }
    const Token& keyword = take();
    result.children.push_back(&make(Kind::Label, keyword.loc, keyword.is("case") ? conditional() : nullptr));
    expect(":");
  }
  --open_switches_;
  close_scope();
  return &result;
}

const Stmt* Parser::jump() {
  const Token& keyword = take();
  Stmt& result = make(Kind::Return, keyword.loc);
  if (keyword.is("break")) {
    if (open_loops_ + open_switches_ == 0) fail_at(keyword.loc, "'break' is outside any loop or switch");
    result.kind = Kind::Break;
  } else if (keyword.is("continue")) {
    if (open_loops_ == 0) fail_at(keyword.loc, "'continue' is outside any loop");
    result.kind = Kind::Continue;
  } else if (!peek().is(";")) {
    result.value = expression();
  }
  expect(";");
  return &result;
}

}  // namespace tw::tilec
