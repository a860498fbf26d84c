#include <algorithm>
#include <utility>

#include "front/triton/python/parser.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Stmt::Kind;

void sort_names(std::vector<std::string_view>& names) {
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

/// Completes a compound statement.
const Stmt& adopt_children(Stmt& stmt) {
  for (const Suite* suite : {&stmt.body, &stmt.orelse, &stmt.handler}) {
    const bool is_loop = suite == &stmt.body && (stmt.kind == Kind::For || stmt.kind == Kind::While);
    for (const Stmt* child : *suite) {
      stmt.changes.insert(stmt.changes.end(), child->changes.begin(), child->changes.end());
      stmt.returns |= child->returns;
      stmt.breaks |= child->breaks && !is_loop;
    }
  }
  sort_names(stmt.changes);
  return stmt;
}

}  // namespace

Stmt& Parser::make(Kind kind, const Loc& loc) {
  const bool breaks = kind == Kind::Break || kind == Kind::Continue;
  return tree_.statements.emplace_back(
      Stmt{.kind = kind, .returns = kind == Kind::Return, .breaks = breaks, .loc = loc});
}

void Parser::note_local(std::string_view name) {
  if (scope_ != nullptr) scope_->locals.push_back(name);
}

void Parser::note_target(Stmt& stmt, const Expr* target) {
  while (target->kind == Expr::Kind::Star) target = target->operands[0];
  if (target->kind == Expr::Kind::Name) note_local(target->text);
  while (target->kind == Expr::Kind::Subscript || target->kind == Expr::Kind::Attribute) target = target->operands[0];
  if (target->kind == Expr::Kind::Name) stmt.changes.push_back(target->text);
  if (target->kind != Expr::Kind::Tuple && target->kind != Expr::Kind::List) return;
  for (const Expr* part : target->operands) note_target(stmt, part);
}

void Parser::parse_file() {
  while (!sees(Token::Kind::End)) statement(tree_.body);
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
  if (sees("try")) return into.push_back(&try_statement());
  if (sees("@") || sees("def") || sees("class") || sees("async")) return into.push_back(&definition());
  if (sees("match") && opens_block()) return into.push_back(&match_statement());
  if (sees("with")) return into.push_back(&with_statement());
  simple_statements(into);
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
  if (accept("raise")) {
    Stmt& stmt = make(Kind::Raise, first.loc);
    if (starts_expression()) stmt.value = test();
    if (accept("from")) test();
    return stmt;
  }
  if (accept("del")) {
    Stmt& stmt = make(Kind::Delete, first.loc);
    stmt.targets = {expressions()};
    note_target(stmt, stmt.targets[0]);
    return stmt;
  }
  if (sees("global") || sees("nonlocal")) return declaration();
  if (!sees("type") || peek(1).kind != Token::Kind::Name || is_keyword(peek(1).text)) return assignment();
  Stmt& alias = make(Kind::Unsupported, first.loc);
  alias.name = take().text;
  alias.targets = {atom()};
  note_target(alias, alias.targets[0]);
  while (!sees(";") && !sees(Token::Kind::Newline)) take();
  return alias;
}

const Stmt& Parser::declaration() {
  const Token& keyword = take();
  do {
    const std::string_view name = identifier();
    if (scope_ != nullptr) (keyword.text == "global" ? scope_->globals : scope_->nonlocals).push_back(name);
  } while (accept(","));
  return make(Kind::Declaration, keyword.loc);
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
  if (stmt.targets.empty()) stmt.kind = Kind::Expression;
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
    stmt.is_renamed = accept("as");
    if (stmt.is_renamed) stmt.name = identifier();
    stmt.changes = {stmt.name};
    note_local(stmt.name);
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

const Stmt& Parser::try_statement() {
  Stmt& stmt = make(Kind::Try, take().loc);
  stmt.body = suite();
  while (sees("except")) {
    Stmt& clause = make(Kind::Except, take().loc);
    if (!sees(":")) clause.value = expressions();
    if (accept("as")) note_local(clause.name = identifier());
    clause.body = suite();
    stmt.handler.push_back(&adopt_children(clause));
  }
  stmt.orelse = else_suite();
  adopt_children(stmt);
  if (!accept("finally")) return stmt;
  Stmt& whole = make(Kind::Finally, stmt.loc);
  whole.body = stmt.handler.empty() ? stmt.body : Suite{&stmt};
  whole.orelse = suite();
  return adopt_children(whole);
}

const Stmt& Parser::with_statement() {
  Stmt& stmt = make(Kind::With, take().loc);
  int closer = 0;
  for (int depth = 0; sees("(") && (depth += sees("(", closer) - sees(")", closer)) > 0;) ++closer;
  const bool is_bracketed = sees(":", closer + 1) && accept("(");
  Expr& contexts = make(Expr::Kind::Tuple, stmt.loc);
  stmt.value = &contexts;
  while (starts_expression()) {
    contexts.operands.push_back(item());
    if (accept("as")) note_target(stmt, stmt.targets.emplace_back(target()));
    if (!accept(",")) break;
  }
  if (is_bracketed) expect(")");
  stmt.body = suite();
  return adopt_children(stmt);
}

const Stmt& Parser::definition() {
  Exprs decorators;
  while (accept("@")) {
    decorators.push_back(item());
    if (!accept(Token::Kind::Newline)) unexpected("the end of the decorator");
  }
  const bool is_async = accept("async");
  if (!sees("def") && !sees("class")) unexpected("'def' or 'class'");
  const Kind kind = take().text == "def" ? Kind::Function : Kind::Class;
  Stmt& stmt = make(kind, peek().loc);
  stmt.decorators = std::move(decorators);
  stmt.is_generator = is_async;
  stmt.name = identifier();
  stmt.changes = {stmt.name};
  note_local(stmt.name);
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
  Stmt* outer = std::exchange(scope_, &stmt);
  stmt.body = suite();
  scope_ = outer;
  sort_names(stmt.locals);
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

/// Of a pattern only the names that it binds are kept.
const Stmt& Parser::match_statement() {
  Stmt& stmt = make(Kind::Unsupported, peek().loc);
  stmt.name = take().text;
  Expr& used = make(Expr::Kind::Tuple, stmt.loc, {expressions()});
  stmt.value = &used;
  expect(":");
  if (!accept(Token::Kind::Newline) || !accept(Token::Kind::Indent)) fail_at(peek().loc, "expected an indented block");
  while (!accept(Token::Kind::Dedent)) {
    expect("case");
    bool follows_dot = false;
    for (int depth = 0; !sees(Token::Kind::Newline) && (depth > 0 || (!sees(":") && !sees("if")));) {
      depth += sees("(") + sees("[") + sees("{") - sees(")") - sees("]") - sees("}");
      const bool captures = sees(Token::Kind::Name) && !is_keyword(peek().text) && !follows_dot && !sees(".", 1) &&
                            !sees("(", 1) && !sees("=", 1);
      follows_dot = sees(".");
      if (captures) {
        note_target(stmt, stmt.targets.emplace_back(atom()));
      } else {
        take();
      }
    }
    if (accept("if")) used.operands.push_back(item());
    for (const Stmt* child : suite()) stmt.body.push_back(child);
  }
  return adopt_children(stmt);
}

}  // namespace tw::triton
