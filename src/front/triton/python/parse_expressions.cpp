#include <algorithm>
#include <optional>
#include <utility>

#include "front/triton/python/parser.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Expr::Kind;

struct Infix {
  Operator op;
  int level;  ///< Higher ones bind tighter.
};

constexpr Infix kInfixes[] = {{Operator::Or, 0},       {Operator::Xor, 1}, {Operator::And, 2}, {Operator::Shl, 3},
                              {Operator::Shr, 3},      {Operator::Add, 4}, {Operator::Sub, 4}, {Operator::Mul, 5},
                              {Operator::FloorDiv, 5}, {Operator::Div, 5}, {Operator::Mod, 5}, {Operator::MatMul, 5}};

const Infix* infix_of(const Token& token) {
  if (token.kind != Token::Kind::Symbol) return nullptr;
  for (const Infix& infix : kInfixes) {
    if (token.text == spelling_of(infix.op)) return &infix;
  }
  return nullptr;
}

}  // namespace

Expr& Parser::make(Kind kind, const Loc& loc, Exprs operands) {
  return tree_.expressions.emplace_back(Expr{.kind = kind, .loc = loc, .operands = std::move(operands)});
}

const Expr* Parser::unsupported(const Loc& loc, std::string what, Exprs parts) {
  Expr& expr = make(Kind::Unsupported, loc, std::move(parts));
  expr.text = std::move(what);
  return &expr;
}

bool Parser::starts_expression() const {
  for (const char* first :
       {"(", "[", "{", "-", "+", "~", "*", "...", "not", "lambda", "await", "yield", "None", "True", "False"}) {
    if (sees(first)) return true;
  }
  if (sees(Token::Kind::Name)) return !is_keyword(peek().text);
  return sees(Token::Kind::Number) || sees(Token::Kind::String) || sees(Token::Kind::FormatStart);
}

const Expr* Parser::list_of(const Expr* (Parser::*item)()) {
  const Loc loc = peek().loc;
  const Expr* first = (this->*item)();
  if (!sees(",")) return first;
  Expr& tuple = make(Kind::Tuple, loc, {first});
  while (accept(",") && (starts_expression() || (item == &Parser::index && sees(":")))) {
    tuple.operands.push_back((this->*item)());
  }
  return &tuple;
}

const Expr* Parser::item() {
  const Loc loc = peek().loc;
  if (accept("*")) return &make(Kind::Star, loc, {test()});
  if (!sees(":=", 1)) return test();
  Expr& walrus = make(Kind::Walrus, loc);
  walrus.text = identifier();
  note_local(walrus.text);
  take();
  walrus.operands = {test()};
  return &walrus;
}

/// It stops before the `in` of a loop.
const Expr* Parser::target() {
  const Loc loc = peek().loc;
  return accept("*") ? &make(Kind::Star, loc, {binary(0)}) : binary(0);
}

const Expr* Parser::test() {
  const Loc loc = peek().loc;
  const Nesting nesting(loc);
  if (sees("lambda")) return lambda();
  if (accept("yield")) {
    accept("from");
    if (scope_ != nullptr) scope_->is_generator = true;
    return unsupported(loc, "'yield'", starts_expression() ? Exprs{expressions()} : Exprs());
  }
  const Expr* yes = logical(Kind::Or);
  if (!sees("if")) return yes;
  Expr& choice = make(Kind::Conditional, take().loc);
  choice.operands = {logical(Kind::Or), yes};
  expect("else");
  choice.operands.push_back(test());
  return &choice;
}

const Expr* Parser::lambda() {
  Stmt& function = make(Stmt::Kind::Function, take().loc);
  function.name = "lambda";
  function.formals = formals(":");
  Stmt& result = make(Stmt::Kind::Return, peek().loc);
  Stmt* outer = std::exchange(scope_, &function);
  result.value = test();
  scope_ = outer;
  std::sort(function.locals.begin(), function.locals.end());
  function.body = {&result};
  Expr& expr = make(Kind::Lambda, function.loc);
  expr.function = &function;
  return &expr;
}

const Expr* Parser::logical(Kind kind) {
  const auto operand = [&] { return kind == Kind::Or ? logical(Kind::And) : comparison(); };
  const std::string_view word = kind == Kind::Or ? "or" : "and";
  const Expr* first = operand();
  if (!sees(word)) return first;
  Expr& chain = make(kind, peek().loc, {first});
  while (accept(word)) chain.operands.push_back(operand());
  return &chain;
}

/// `a < b < c` becomes `a < b and b < c`.
const Expr* Parser::comparison() {
  if (sees("not")) {
    const Nesting nesting(peek().loc);
    Expr& negation = make(Kind::Unary, take().loc);
    negation.op = Operator::Not;
    negation.operands = {comparison()};
    return &negation;
  }
  const auto take_operator = [&]() -> std::optional<Operator> {
    if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
    if (sees("in", 1) && accept("not") && accept("in")) return Operator::NotIn;
    using enum Operator;
    for (const Operator op : {Eq, Ne, Lt, Le, Gt, Ge, In}) {
      if (accept(spelling_of(op))) return op;
    }
    return std::nullopt;
  };
  const Expr* left = binary(0);
  Exprs links;
  for (Loc loc = peek().loc; const std::optional<Operator> op = take_operator(); loc = peek().loc) {
    Expr& link = make(Kind::Binary, loc, {left, binary(0)});
    link.op = *op;
    links.push_back(&link);
    left = link.operands[1];
  }
  if (links.empty()) return left;
  return links.size() == 1 ? links[0] : &make(Kind::And, links[0]->loc, links);
}

const Expr* Parser::binary(int level) {
  const Expr* left = unary();
  for (const Infix* infix = infix_of(peek()); infix != nullptr && infix->level >= level; infix = infix_of(peek())) {
    Expr& expr = make(Kind::Binary, take().loc);
    expr.op = infix->op;
    expr.operands = {left, binary(infix->level + 1)};
    left = &expr;
  }
  return left;
}

const Expr* Parser::unary() {
  const Loc loc = peek().loc;
  const Nesting nesting(loc);
  for (const Operator op : {Operator::Neg, Operator::Pos, Operator::Invert}) {
    if (!accept(spelling_of(op))) continue;
    Expr& expr = make(Kind::Unary, loc, {unary()});
    expr.op = op;
    return &expr;
  }
  if (accept("await")) return unsupported(loc, "'await'", {unary()});
  const Expr* base = postfix();
  if (!sees("**")) return base;
  Expr& power = make(Kind::Binary, take().loc);
  power.op = Operator::Pow;
  power.operands = {base, unary()};
  return &power;
}

/// Each link of the chain has the place of its beginning.
const Expr* Parser::postfix() {
  const Loc loc = peek().loc;
  const Expr* expr = atom();
  while (true) {
    if (accept(".")) {
      Expr& attribute = make(Kind::Attribute, loc, {expr});
      attribute.text = identifier();
      expr = &attribute;
    } else if (accept("(")) {
      Expr& call = make(Kind::Call, loc, {expr});
      while (!sees(")")) {
        call.operands.push_back(argument());
        if (!accept(",")) break;
      }
      expect(")");
      expr = &call;
    } else if (accept("[")) {
      expr = &make(Kind::Subscript, loc, {expr, list_of(&Parser::index)});
      expect("]");
    } else {
      return expr;
    }
  }
}

const Expr* Parser::argument() {
  const Loc loc = peek().loc;
  if (accept("**")) return &make(Kind::DoubleStar, loc, {test()});
  if (!sees("=", 1)) return comprehension(item(), '(');
  Expr& keyword = make(Kind::Keyword, loc);
  keyword.text = identifier();
  take();
  keyword.operands = {test()};
  return &keyword;
}

const Expr* Parser::index() {
  const Loc loc = peek().loc;
  const auto bound = [&] { return starts_expression() ? item() : &make(Kind::None, loc); };
  const Expr* start = sees(":") ? bound() : item();
  if (!accept(":")) return start;
  const Expr* stop = bound();
  accept(":");
  return &make(Kind::Slice, loc, {start, stop, bound()});
}

const Expr* Parser::atom() {
  const Loc loc = peek().loc;
  if (sees(Token::Kind::Number)) return number();
  if (sees(Token::Kind::String) || sees(Token::Kind::FormatStart)) return strings();
  if (sees("(")) return display(Kind::Tuple, ")");
  if (sees("[")) return display(Kind::List, "]");
  if (sees("{")) return display(Kind::Dict, "}");
  if (accept("None")) return &make(Kind::None, loc);
  if (accept("...")) return unsupported(loc, "'...'");
  if (sees("True") || sees("False")) {
    Expr& truth = make(Kind::Bool, loc);
    truth.integer = take().text == "True" ? 1 : 0;
    return &truth;
  }
  if (!sees(Token::Kind::Name) || is_keyword(peek().text)) unexpected("an expression");
  Expr& name = make(Kind::Name, loc);
  name.text = take().text;
  return &name;
}

const Expr* Parser::display(Kind kind, std::string_view closer) {
  Expr& all = make(kind, peek().loc);
  all.bracket = take().text[0];
  while (!sees(closer)) {
    const Expr* element = kind == Kind::Dict ? entry() : item();
    const Expr* whole = comprehension(element, all.bracket);
    if (whole != element || (kind == Kind::Tuple && all.operands.empty() && !sees(","))) {
      expect(closer);
      return whole;
    }
    if (kind == Kind::Dict && element->kind != Kind::Pair && element->kind != Kind::DoubleStar) all.kind = Kind::List;
    all.operands.push_back(element);
    if (!accept(",")) break;
  }
  expect(closer);
  return &all;
}

const Expr* Parser::entry() {
  const Loc loc = peek().loc;
  if (accept("**")) return &make(Kind::DoubleStar, loc, {binary(0)});
  const Expr* key = item();
  return accept(":") ? &make(Kind::Pair, loc, {key, test()}) : key;
}

/// `element` itself if no `for` follows.
const Expr* Parser::comprehension(const Expr* element, char bracket) {
  if (!sees("for") && !sees("async")) return element;
  Expr& all = make(Kind::Comprehension, element->loc, {element});
  all.bracket = bracket;
  while (sees("for") || sees("async") || sees("if")) {
    if (accept("if")) {
      all.operands.push_back(logical(Kind::Or));
      continue;
    }
    accept("async");
    const Loc loc = peek().loc;
    expect("for");
    const Expr* targets = list_of(&Parser::target);
    expect("in");
    all.operands.push_back(&make(Kind::Loop, loc, {targets, logical(Kind::Or)}));
  }
  return &all;
}

}  // namespace tw::triton
