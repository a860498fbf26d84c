#include "front/tilec/parser.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {
namespace {

using Kind = Expr::Kind;

bool is_step(const Token& token) { return token.is("++") || token.is("--"); }

bool takes_type(const Token& name) {
  return name.is("inline_ptx") || name.is("inline_ptx_volatile") || name.is("cast_rz") || name.is("cast_rd") ||
         name.is("cast_ru");
}

/// The `+` of `+=` and of `++`, and so on; null for any other token.
const BinaryOperator* compounded_operator(const Token& token) {
  if (!token.text.ends_with('=') && !is_step(token)) return nullptr;
  const BinaryOperator* op = find_binary_operator(token.text.substr(0, token.text.size() - 1));
  return op != nullptr && op->kind <= BinaryOperator::Kind::Shift ? op : nullptr;
}

}  // namespace

const Expr* Parser::expression() {
  const Expr* left = assignment();
  while (peek().is(",")) {
    const Loc loc = take().loc;
    Expr& sequence = make(Kind::Binary, loc, {left, assignment()});
    sequence.op = &kComma;
    left = &sequence;
  }
  return left;
}

const Expr* Parser::assignment() {
  const Expr* target = conditional();
  if (!peek().is("=") && compounded_operator(peek()) == nullptr) return target;
  if (is_step(peek())) fail_expecting("an operator");
  const Token& token = take();
  const Nesting nesting(token.loc);
  return assign(Kind::Assign, token, target, assignment());
}

/// A null `value` stands for the 1 of `++` and `--`.
const Expr* Parser::assign(Kind kind, const Token& token, const Expr* target, const Expr* value) {
  if (value == nullptr) {
    Expr& one = make(Kind::Literal, token.loc);
    one.literal = {i32, 1};
    value = &one;
  }
  if (target->variable != nullptr && target->variable->index >= 0) assignments_.push_back(target->variable);
  Expr& result = make(kind, token.loc, {target, value});
  result.op = compounded_operator(token);
  return &result;
}

const Expr* Parser::conditional() {
  const Expr* condition = binary(1);
  if (!peek().is("?")) return condition;
  const Loc loc = take().loc;
  const Nesting nesting(loc);
  const Expr* yes = expression();
  expect(":");
  return &make(Kind::Conditional, loc, {condition, yes, conditional()});
}

const Expr* Parser::binary(int precedence) {
  const Expr* left = unary();
  while (true) {
    const BinaryOperator* op = find_binary_operator(peek().text);
    if (op == nullptr || op->precedence < precedence) return left;
    const Loc loc = take().loc;
    Expr& result = make(Kind::Binary, loc, {left, binary(op->precedence + 1)});
    result.op = op;
    left = &result;
  }
}

const Expr* Parser::unary() {
  const Token& token = peek();
  const Nesting nesting(token.loc);
  if (token.is("(") && starts_type(peek(1))) {
    take();
    const TypeSpec* type = type_name();
    expect(")");
    Expr& cast = make(Kind::Cast, token.loc, {unary()});
    cast.type = type;
    return &cast;
  }
  if (accept("*")) {
    if (!accept("?")) return &make(Kind::Dereference, token.loc, {unary()});
    const Expr* mask = parenthesized();
    return &make(Kind::Dereference, token.loc, {unary(), mask});
  }
  if (accept("++") || accept("--")) return assign(Kind::Assign, token, unary(), nullptr);
  if (accept("+") || accept("-") || accept("!") || accept("~") || accept("^") || accept("&")) {
    Expr& result = make(Kind::Unary, token.loc, {unary()});
    result.text = token.text;
    return &result;
  }
  return token.is("sizeof") ? size_of() : postfix(primary());
}

const Expr* Parser::size_of() {
  Expr& result = make(Kind::SizeOf, take().loc);
  if (peek().is("(") && starts_type(peek(1))) {
    take();
    result.type = type_name();
    expect(")");
  } else {
    const Expr* model = unary();
    result.type = &program_.types.emplace_back(TypeSpec{.model = model});
  }
  return &result;
}

const Expr* Parser::postfix(const Expr* operand) {
  while (true) {
    const Token& token = peek();
    if (accept("[")) {
      Expr& result = make(Kind::Subscript, token.loc, {operand});
      do {
        result.subscripts.push_back(subscript());
      } while (accept(","));
      expect("]");
      operand = &result;
    } else if (accept("++") || accept("--")) {
      operand = assign(Kind::PostAssign, token, operand, nullptr);
    } else if (token.is(".") || token.is("->")) {
      fail_at(token.loc, "structs are not supported, so {} has no meaning", describe(token));
    } else {
      return operand;
    }
  }
}

Subscript Parser::subscript() {
  const Token& token = peek();
  Subscript item{.loc = token.loc};
  const bool stands_alone = peek(1).is(",") || peek(1).is("]");
  if (stands_alone && token.is("-")) fail_at(token.loc, "a reduction by '-' has no defined value; negate a sum");
  if (stands_alone && accept(":")) return item;
  if (accept("newaxis")) {
    item.kind = Subscript::Kind::NewAxis;
  } else if (stands_alone && accept("+")) {
    item.kind = Subscript::Kind::Reduce;
  } else if (stands_alone && (token.is("max") || token.is("min"))) {
    item.kind = Subscript::Kind::Reduce;
    item.fn = token.is("max") ? ir::Fn::Max : ir::Fn::Min;
    const Expr* name = primary();
    if (name->variable != nullptr) item.value = name;
  } else if (accept("^")) {
    item.kind = Subscript::Kind::Permute;
    item.value = conditional();
  } else {
    item.kind = Subscript::Kind::Index;
    if (!token.is(":")) item.value = assignment();
    if (peek().is(":")) fail_at(peek().loc, "a tile cannot be sliced; mask it, or use gather");
  }
  return item;
}

const Expr* Parser::primary() {
  const Token& token = peek();
  if (token.kind == Token::Kind::Number || token.kind == Token::Kind::Character) {
    Expr& result = make(Kind::Literal, token.loc);
    result.literal = read_literal(take());
    return &result;
  }
  if (accept("(")) {
    const Expr* inner = expression();
    expect(")");
    return inner;
  }
  if (accept("bitcast")) {
    expect("<");
    const TypeSpec* type = type_name();
    expect(">");
    Expr& result = make(Kind::Bitcast, token.loc, {parenthesized()});
    result.type = type;
    return &result;
  }
  if (token.kind == Token::Kind::String) {
    std::string bytes;
    while (peek().kind == Token::Kind::String) bytes += read_string(take());
    Expr& result = make(Kind::String, token.loc);
    result.text = program_.text.keep(std::move(bytes));
    return &result;
  }
  if (!is_identifier(token) || named_type(token) != nullptr) fail_expecting("an expression");
  take();
  if (peek().is("(") || (takes_type(token) && peek().is("<") && starts_type(peek(1)))) return call(token);
  Expr& name = make(Kind::Name, token.loc);
  name.text = token.text;
  name.variable = lookup(token.text).variable;
  // It may be a function that is passed to a reduction or a scan.
  if (name.variable == nullptr && function_ != nullptr) function_->callees.push_back(token.text);
  return &name;
}

const Expr* Parser::call(const Token& name) {
  const TypeSpec* type = accept("<") ? type_name() : nullptr;
  if (type != nullptr) expect(">");
  expect("(");
  // In `atomic_add(T, R, C)(p, v, m)`, the first list only repeats what the arguments say.
  if (name.is("atomic_add") && starts_type(peek())) {
    type_name();
    while (accept(",")) assignment();
    expect(")");
    expect("(");
  }
  Expr& result = make(Kind::Call, name.loc);
  result.text = name.text;
  result.type = type;
  if (function_ != nullptr) function_->callees.push_back(name.text);
  if (accept(")")) return &result;
  do {
    result.operands.push_back(assignment());
  } while (accept(","));
  expect(")");
  return &result;
}

}  // namespace tw::tilec
