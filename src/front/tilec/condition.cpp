#include "front/tilec/condition.hpp"

#include "front/tilec/literals.hpp"
#include "front/tilec/operators.hpp"
#include "ir/evaluate.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {
namespace {

using ir::Fn;
using Kind = BinaryOperator::Kind;

Literal truth(bool holds) { return {i64, holds ? 1U : 0U}; }
DType common_type(const Literal& a, const Literal& b) { return a.type == u64 || b.type == u64 ? u64 : i64; }

/// `is_used` is false in an operand that `&&`, `||` or `?:` passes over, where dividing by zero is no mistake.
class Evaluator {
 public:
  explicit Evaluator(const Tokens& tokens) : next_(tokens.data()) {}

  bool run() {
    const Literal value = conditional(true);
    if (!next_->is_end()) fail_at(next_->loc, "expected the end of the condition, found {}", describe(*next_));
    return value.bits != 0;
  }

 private:
  bool accept(std::string_view text) {
    if (!next_->is(text)) return false;
    ++next_;
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) fail_at(next_->loc, "expected '{}' in the condition, found {}", text, describe(*next_));
  }

  Literal conditional(bool is_used) {
    const Literal condition = binary(1, is_used);
    if (!accept("?")) return condition;
    const Nesting nesting(next_->loc);
    const Literal yes = conditional(is_used && condition.bits != 0);
    expect(":");
    const Literal no = conditional(is_used && condition.bits == 0);
    return {common_type(yes, no), condition.bits != 0 ? yes.bits : no.bits};
  }

  Literal binary(int precedence, bool is_used) {
    Literal left = unary(is_used);
    while (true) {
      const BinaryOperator* op = find_binary_operator(next_->text);
      if (op == nullptr || op->precedence < precedence || op->kind > Kind::Logical) return left;
      const Loc loc = next_++->loc;
      const bool is_decided = op->kind == Kind::Logical && (left.bits != 0) == (op->fn == Fn::Or);
      const Literal right = binary(op->precedence + 1, is_used && !is_decided);
      if (is_used && right.bits == 0 && (op->fn == Fn::Div || op->fn == Fn::Rem)) fail_at(loc, "division by zero");
      const DType type = op->kind == Kind::Shift ? left.type : common_type(left, right);
      if (op->kind == Kind::Logical) {
        left = truth((is_decided ? left.bits : right.bits) != 0);
      } else if (op->kind == Kind::Comparison) {
        left = {i64, ir::evaluate({op->fn, type, boolean}, left.bits, right.bits)};
      } else {
        left = {type, ir::evaluate({op->fn, type, type}, left.bits, right.bits)};
      }
    }
  }

  Literal unary(bool is_used) {
    const Token& token = *next_;
    const Nesting nesting(token.loc);
    if (accept("+")) return unary(is_used);
    if (accept("!")) return truth(unary(is_used).bits == 0);
    if (accept("-") || accept("~")) {
      const Literal operand = unary(is_used);
      return {operand.type, token.is("-") ? -operand.bits : ~operand.bits};
    }
    if (accept("(")) {
      const Literal inner = conditional(is_used);
      expect(")");
      return inner;
    }
    if (!token.is_name() && token.kind != Token::Kind::Number && token.kind != Token::Kind::Character) {
      fail_at(token.loc, "expected a value in the condition, found {}", describe(token));
    }
    ++next_;
    if (token.is_name()) return truth(false);
    const Literal literal = read_literal(token);
    if (is_float(literal.type)) fail_at(token.loc, "the preprocessor computes with integers only");
    const bool is_unsigned =
        literal.type == u64 || (literal.type == u32 && token.text.find_first_of("uU") != token.text.npos);
    return {is_unsigned ? u64 : i64, literal.bits};
  }

  const Token* next_;
};

}  // namespace

bool evaluate_condition(Tokens tokens, const Loc& directive) {
  tokens.push_back({.loc = tokens.empty() ? directive : tokens.back().loc});
  return Evaluator(tokens).run();
}

}  // namespace tw::tilec
