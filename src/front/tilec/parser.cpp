#include "front/tilec/parser.hpp"

#include <algorithm>
#include <unordered_set>

#include "support/bits.hpp"

namespace tw::tilec {
namespace {

/// These are no keywords, so a kernel may use any of them for a name of its own.
const std::map<std::string, TypeSpec, std::less<>>& predeclared_types() {
  static const auto* const types = [] {
    auto* all = new std::map<std::string, TypeSpec, std::less<>>{
        {"half", {f16}}, {"__half", {f16}}, {"bfloat16", {bf16}}, {"size_t", {u64}}};
    for (const DType type : kAllDTypes) {
      (*all)[std::string(name_of(type))] = {type};
      if (!is_integer(type)) continue;
      const std::string name = fmt::format("{}int{}", is_signed(type) ? "" : "u", bits_of(type));
      (*all)[name] = (*all)[name + "_t"] = {type};
    }
    return all;
  }();
  return *types;
}

}  // namespace

Parser::Parser(const Tokens& tokens, Program& program) : tokens_(tokens), program_(program) { open_scope(); }

void Parser::parse_file() {
  while (!peek().is_end()) {
    if (accept(";")) continue;
    if (peek().is("static_assert") || peek().is("_Static_assert")) {
      program_.assertions.push_back(static_assertion());
    } else {
      std::vector<const Stmt*> none;
      declaration(none);
    }
  }
}

const Expr* Parser::parse_lone_expression(const std::vector<std::string_view>& names) {
  for (const std::string_view name : names) declare(name, {}, {});
  const Expr* result = expression();
  if (!peek().is_end()) fail_expecting("an operator");
  return result;
}

const Token& Parser::peek(int ahead) const { return tokens_[std::clamp(position_ + ahead, 0, count(tokens_) - 1)]; }

const Token& Parser::take() {
  const Token& token = peek();
  if (!token.is_end()) ++position_;
  return token;
}

bool Parser::accept(std::string_view text) {
  if (!peek().is(text)) return false;
  ++position_;
  return true;
}

void Parser::expect(std::string_view text) {
  if (accept(text)) return;
  const Token& last = peek(-1);
  if (text == ";" && last.loc.line != peek().loc.line) fail_at(last.loc, "expected ';' after {}", describe(last));
  fail_expecting(fmt::format("'{}'", text));
}

void Parser::fail_expecting(std::string_view what) const {
  fail_at(peek().loc, "expected {}, found {}", what, describe(peek()));
}

bool Parser::is_identifier(const Token& token) {
  static const auto* const keywords = new std::unordered_set<std::string_view>{
      "_Bool",  "auto",   "bitcast", "break",    "case",     "char",   "const",    "constexpr", "continue", "default",
      "do",     "double", "else",    "enum",     "extern",   "float",  "for",      "goto",      "if",       "inline",
      "int",    "long",   "newaxis", "register", "restrict", "return", "short",    "signed",    "sizeof",   "static",
      "struct", "switch", "typedef", "union",    "unsigned", "void",   "volatile", "while"};
  return token.is_name() && !keywords->contains(token.text);
}

void Parser::close_scope() {
  for (const std::string_view name : scopes_.back()) symbols_[name].pop_back();
  scopes_.pop_back();
}

void Parser::declare(std::string_view name, const Loc& loc, Symbol symbol) {
  std::vector<Symbol>& meanings = symbols_[name];
  symbol.depth = count(scopes_);
  const bool repeats = !meanings.empty() && meanings.back().depth == symbol.depth;
  if (repeats && (symbol.type == nullptr || meanings.back().type == nullptr)) {
    fail_at(loc, "'{}' is already declared in this scope", name);
  }
  meanings.push_back(symbol);
  scopes_.back().push_back(name);
}

Parser::Symbol Parser::lookup(std::string_view name) const {
  const auto found = symbols_.find(name);
  if (found != symbols_.end() && !found->second.empty()) return found->second.back();
  const auto type = predeclared_types().find(name);
  if (type == predeclared_types().end() || program_.function_by_name.contains(name)) return {};
  return {.type = &type->second};
}

const TypeSpec* Parser::named_type(const Token& token) const {
  return token.is_name() ? lookup(token.text).type : nullptr;
}

Expr& Parser::make(Expr::Kind kind, const Loc& loc, std::vector<const Expr*> operands) {
  return program_.expressions.emplace_back(Expr{kind, loc, std::move(operands)});
}

Stmt& Parser::make(Stmt::Kind kind, const Loc& loc, const Expr* value) {
  return program_.statements.emplace_back(Stmt{kind, loc, value});
}

}  // namespace tw::tilec
