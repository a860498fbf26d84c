#include <algorithm>
#include <utility>

#include "front/triton/python/parser.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Stmt::Kind;

/// Only the parser may do this, while it still owns the tree.
Stmt& editable(const Stmt* stmt) { return const_cast<Stmt&>(*stmt); }

void link(const Suite& suite, Stmt* parent) {
  const Stmt* previous = nullptr;
  for (const Stmt* stmt : suite) {
    editable(stmt).parent = parent;
    editable(stmt).previous = std::exchange(previous, stmt);
    if (parent != nullptr) parent->changes.insert(parent->changes.end(), stmt->changes.begin(), stmt->changes.end());
  }
}

/// Completes a compound statement.
const Stmt& adopt_children(Stmt& stmt) {
  for (const Suite* suite : {&stmt.body, &stmt.orelse, &stmt.handler}) link(*suite, &stmt);
  std::sort(stmt.changes.begin(), stmt.changes.end());
  stmt.changes.erase(std::unique(stmt.changes.begin(), stmt.changes.end()), stmt.changes.end());
  return stmt;
}

void note_target(Stmt& stmt, const Expr* target) {
  while (target->kind == Expr::Kind::Subscript || target->kind == Expr::Kind::Attribute ||
         target->kind == Expr::Kind::Star) {
    target = target->operands[0];
  }
  if (target->kind == Expr::Kind::Name) stmt.changes.push_back(target->text);
  if (target->kind != Expr::Kind::Tuple && target->kind != Expr::Kind::List) return;
  for (const Expr* part : target->operands) note_target(stmt, part);
}

bool changes_container(const Expr& expr) {
  constexpr std::string_view kMethods[] = {"add",    "append",  "clear",      "extend", "insert", "pop",
                                           "remove", "reverse", "setdefault", "sort",   "update"};
  return expr.kind == Expr::Kind::Call && expr.operands[0]->kind == Expr::Kind::Attribute &&
         std::find(std::begin(kMethods), std::end(kMethods), expr.operands[0]->text) != std::end(kMethods);
}

}  // namespace

Stmt& Parser::make(Kind kind, const Loc& loc) { return tree_.statements.emplace_back(Stmt{.kind = kind, .loc = loc}); }

void Parser::parse_file() {
  while (!sees(Token::Kind::End)) statement(tree_.body);
  link(tree_.body, nullptr);
}

Suite Parser::suite() {
  expect(":");
  Suite body;
  if (!accept(Token::Kind::Newline)) {
    simple_statements(body);
    return body;
  }
  if (!accept(Token::Kind::Indent)) fail_at(peek().loc, "expected an indented block");
  while (!accept(Token::Kind::Dedent)) statement(body);
  return body;
}

Suite Parser::else_suite() { return accept("else") ? suite() : Suite(); }

void Parser::statement(Suite& into) {
  const Nesting nesting(peek().loc);
  if (sees("for", 1) || sees("with", 1)) accept("async");
  if (sees("if")) return into.push_back(&if_statement());
  if (sees("for") || sees("while")) return into.push_back(&loop());
  if (sees("try")) return try_statement(into);
  if (sees("@") || sees("def") || sees("class") || sees("async")) return into.push_back(&definition());
  if (sees("match") && opens_block()) return into.push_back(&match_statement());
  if (!sees("with")) return simple_statements(into);
  Stmt& with = make(Kind::With, take().loc);
  skip_header();
  with.body = suite();
  into.push_back(&adopt_children(with));
}

void Parser::simple_statements(Suite& into) {
  do {
    if (sees("import") || sees("from")) {
      imports(into);
    } else {
      into.push_back(&simple_statement());
    }
  } while (accept(";") && !sees(Token::Kind::Newline));
  if (!accept(Token::Kind::Newline)) unexpected("the end of the statement");
}

const Stmt& Parser::simple_statement() {
  const Token& first = peek();
  if (accept("pass")) return make(Kind::Pass, first.loc);
  if (accept("break")) return make(Kind::Break, first.loc);
  if (accept("continue")) return make(Kind::Continue, first.loc);
  if (accept("return")) {
    Stmt& stmt = make(Kind::Return, first.loc);
    if (starts_expression()) stmt.value = expressions();
    return stmt;
  }
  if (accept("assert")) {
    Stmt& stmt = make(Kind::Assert, first.loc);
    stmt.value = test();
    if (accept(",")) stmt.extra = test();
    return stmt;
  }
  const bool is_alias = sees("type") && peek(1).kind == Token::Kind::Name && !is_keyword(peek(1).text);
  if (!sees("raise") && !sees("del") && !sees("global") && !sees("nonlocal") && !is_alias) return assignment();
  Stmt& stmt = make(sees("raise") ? Kind::Raise : Kind::Unsupported, first.loc);
  stmt.name = first.text;
  while (!sees(";") && !sees(Token::Kind::Newline)) take();
  return stmt;
}

const Stmt& Parser::assignment() {
  Stmt& stmt = make(Kind::Assign, peek().loc);
  stmt.value = expressions();
  if (accept(":")) {
    stmt.extra = test();
    if (!sees("=")) {
      // A bare annotation binds nothing, but it declares a field of a named tuple.
      stmt.kind = Kind::Pass;
      stmt.name = stmt.value->text;
      return stmt;
    }
  }
  while (accept("=")) stmt.targets.push_back(std::exchange(stmt.value, expressions()));
  if (stmt.targets.empty() && sees(Token::Kind::Symbol) && peek().text.ends_with('=')) {
    const std::string_view symbol = peek().text.substr(0, peek().text.size() - 1);
    const auto* found = std::find(std::begin(kOperatorSpellings), std::end(kOperatorSpellings), symbol);
    const auto op = static_cast<Operator>(found - kOperatorSpellings);
    if (op > Operator::Xor) unexpected("the end of the statement");
    Expr& sum = make(Expr::Kind::Binary, take().loc);
    sum.op = op;
    sum.operands = {stmt.value, expressions()};
    stmt.targets = {std::exchange(stmt.value, &sum)};
    stmt.is_augmented = true;
  }
  for (const Expr* target : stmt.targets) note_target(stmt, target);
  if (stmt.targets.empty()) {
    stmt.kind = Kind::Expression;
    if (changes_container(*stmt.value)) note_target(stmt, stmt.value->operands[0]);
  }
  return stmt;
}

std::string Parser::dotted_name() {
  std::string name(identifier());
  while (accept(".")) name.append(".").append(identifier());
  return name;
}

/// One statement for each name that is bound.
void Parser::imports(Suite& into) {
  std::string from;
  if (accept("from")) {
    while (sees(".") || sees("...")) from += take().text;
    if (from.empty() || !sees("import")) from += dotted_name();
  }
  expect("import");
  const bool is_bracketed = accept("(");
  do {
    Stmt& stmt = make(Kind::Import, peek().loc);
    stmt.name = peek().text;
    stmt.module = from.empty() ? dotted_name() : from;
    if (!from.empty()) stmt.member = sees("*") ? take().text : identifier();
    if (accept("as")) {
      stmt.name = identifier();
    } else if (from.empty()) {
      stmt.module = stmt.name;
    }
    stmt.changes = {stmt.name};
    into.push_back(&stmt);
  } while (accept(",") && !sees(")"));
  if (is_bracketed) expect(")");
}

/// A chain of `elif` may be longer than anything else nests, so it is read in a loop.
const Stmt& Parser::if_statement() {
  std::vector<Stmt*> chain;
  do {
    Stmt& stmt = make(Kind::If, take().loc);
    stmt.value = item();
    stmt.body = suite();
    if (!chain.empty()) chain.back()->orelse = {&stmt};
    chain.push_back(&stmt);
    if (chain.size() > 8 * kMaxNesting) fail_at(stmt.loc, "an 'if' has at most {} arms", 8 * kMaxNesting);
  } while (sees("elif"));
  chain.back()->orelse = else_suite();
  for (auto stmt = chain.rbegin(); stmt != chain.rend(); ++stmt) adopt_children(**stmt);
  return *chain.front();
}

const Stmt& Parser::loop() {
  Stmt& stmt = make(sees("for") ? Kind::For : Kind::While, peek().loc);
  take();
  if (stmt.kind == Kind::For) {
    stmt.targets = {list_of(&Parser::target)};
    note_target(stmt, stmt.targets[0]);
    expect("in");
  }
  stmt.value = expressions();
  stmt.body = suite();
  stmt.orelse = else_suite();
  return adopt_children(stmt);
}

void Parser::try_statement(Suite& into) {
  Stmt& stmt = make(Kind::Try, take().loc);
  stmt.body = suite();
  while (accept("except")) {
    skip_header();
    Suite handler = suite();
    if (stmt.handler.empty()) stmt.handler = std::move(handler);
  }
  stmt.orelse = else_suite();
  into.push_back(&adopt_children(stmt));
  if (!accept("finally")) return;
  for (const Stmt* last : suite()) into.push_back(last);
}

const Stmt& Parser::definition() {
  Exprs decorators;
  while (accept("@")) {
    decorators.push_back(item());
    if (!accept(Token::Kind::Newline)) unexpected("the end of the decorator");
  }
  accept("async");
  if (!sees("def") && !sees("class")) unexpected("'def' or 'class'");
  const Kind kind = take().text == "def" ? Kind::Function : Kind::Class;
  Stmt& stmt = make(kind, peek().loc);
  stmt.decorators = std::move(decorators);
  stmt.name = identifier();
  stmt.changes = {stmt.name};
  if (sees("[")) {
    for (int depth = 0; (depth += sees("[") - sees("]")) > 0;) take();
    take();
  }
  if (kind == Kind::Function) {
    expect("(");
    stmt.formals = formals(")");
    if (accept("->")) test();
  } else if (accept("(")) {
    while (!sees(")")) {
      stmt.targets.push_back(argument());
      if (!accept(",")) break;
    }
    expect(")");
  }
  stmt.body = suite();
  link(stmt.body, nullptr);
  return stmt;
}

std::vector<Formal> Parser::formals(std::string_view closer) {
  std::vector<Formal> list;
  Formal::Kind usual = Formal::Kind::Plain;
  while (!sees(closer)) {
    Formal formal{.kind = usual};
    if (accept("**")) {
      formal.kind = Formal::Kind::Keywords;
    } else if (accept("*")) {
      formal.kind = Formal::Kind::Rest;
      usual = Formal::Kind::KeywordOnly;
    }
    if (!accept("/") && !(formal.kind == Formal::Kind::Rest && sees(","))) {
      formal.loc = peek().loc;
      formal.name = identifier();
      if (closer != ":" && accept(":")) formal.annotation = item();
      if (accept("=")) formal.default_value = test();
      list.push_back(formal);
    }
    if (!accept(",")) break;
  }
  expect(closer);
  return list;
}

/// Whether this line ends in a colon, which tells the keyword `match` from a name.
bool Parser::opens_block() const {
  int ahead = 1;
  while (peek(ahead).kind < Token::Kind::Newline) ++ahead;
  return sees(":", ahead - 1);
}

/// Moves to the colon that opens a block.
void Parser::skip_header() {
  for (int depth = 0; !sees(Token::Kind::Newline) && !(depth == 0 && sees(":")); take()) {
    depth += sees("(") + sees("[") + sees("{") - sees(")") - sees("]") - sees("}");
  }
}

/// Patterns are stepped over. The arms are kept, so that a name which one of them binds is known not to be constant.
const Stmt& Parser::match_statement() {
  Stmt& stmt = make(Kind::Unsupported, peek().loc);
  stmt.name = peek().text;
  while (!accept(Token::Kind::Newline)) take();
  if (!accept(Token::Kind::Indent)) fail_at(peek().loc, "expected an indented block");
  while (!accept(Token::Kind::Dedent)) {
    expect("case");
    skip_header();
    for (const Stmt* child : suite()) stmt.body.push_back(child);
  }
  return adopt_children(stmt);
}

}  // namespace tw::triton
