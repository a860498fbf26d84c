#include "front/tilec/arithmetic.hpp"
#include "front/tilec/lowering.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {

using ir::Value;
using Kind = Expr::Kind;

namespace {

/// The Dot that `expr` has just made, which nothing else uses and which has no accumulator yet; else null.
const ir::Op* fresh_product(const Expr& expr, const Operand& operand) {
  const bool is_product = expr.kind == Kind::Binary ? expr.op->kind == BinaryOperator::Kind::Product
                                                    : expr.kind == Kind::Call && expr.text == "dot_tf32";
  const ir::Op* dot = is_product ? ir::defined_by(operand.value, ir::OpKind::Dot) : nullptr;
  return dot != nullptr && ir::constant_bits(dot->operands[2]) == 0 ? dot : nullptr;
}

}  // namespace

Operand Lowering::expression(const Expr& expr) {
  const Nesting nesting(expr.loc);
  emit_.set_loc(expr.loc);
  emit_.spend();
  switch (expr.kind) {
    case Kind::Literal: return {emit_.constant({expr.literal.type}, expr.literal.bits)};
    case Kind::String:
      fail_at(expr.loc, "strings are not supported, except as the arguments of built-ins that take one");
    case Kind::Name:
      if (expr.variable == nullptr) fail_at(expr.loc, "'{}' is not declared", expr.text);
      return read_variable(*expr.variable, expr.loc);
    case Kind::Unary: return unary(expr);
    case Kind::Binary: return binary_chain(expr);
    case Kind::Assign:
    case Kind::PostAssign: return assignment(expr);
    case Kind::Conditional: return conditional(expr);
    case Kind::Dereference: return read(place(expr));
    case Kind::Subscript: return subscript(expr);
    case Kind::Call: return call(expr);
    case Kind::Cast:
    case Kind::Bitcast: return cast(expr);
    case Kind::SizeOf: return size_of_type(expr);
  }
  internal_error("an expression of no kind");
}

Operand Lowering::require_value(const Operand& operand, const Expr& expr) {
  if (operand.value == nullptr) fail_at(expr.loc, "this expression is void, and a value is needed");
  return operand;
}

Operand Lowering::unary(const Expr& expr) {
  if (expr.text == "&") return address_of(expr);
  const Operand operand = value(*expr.operands[0]);
  emit_.set_loc(expr.loc);
  return apply_unary(emit_, expr.text.front(), operand);
}

/// Walks down the left operands in a loop, since a long sum is a deep tree.
Operand Lowering::binary_chain(const Expr& expr) {
  std::vector<const Expr*> chain = {&expr};
  while (chain.back()->operands[0]->kind == Kind::Binary) chain.push_back(chain.back()->operands[0]);
  Operand left = expression(*chain.back()->operands[0]);
  for (; !chain.empty(); chain.pop_back()) {
    const Expr& link = *chain.back();
    if (link.op->kind == BinaryOperator::Kind::Comma) {
      left = expression(*link.operands[1]);
      continue;
    }
    require_value(left, *link.operands[0]);
    const bool is_logical = link.op->kind == BinaryOperator::Kind::Logical;
    left = is_logical ? logical(link, left) : combine(link, left, value(*link.operands[1]));
  }
  return left;
}

/// Applies the operator of a binary expression or a compound assignment.
Operand Lowering::combine(const Expr& expr, const Operand& left, const Operand& right) {
  emit_.set_loc(expr.loc);
  for (int side = 1; side >= 0 && expr.op->spelling == "+" && left.type() == right.type(); --side) {
    if (const ir::Op* dot = fresh_product(*expr.operands[side], side == 0 ? left : right)) {
      emit_.set_loc(dot->loc);
      return {emit_.dot(dot->operands[0], dot->operands[1], (side == 0 ? right : left).value, dot->attrs.allow_tf32)};
    }
  }
  return apply_binary(emit_, *expr.op, left, right);
}

/// `a && b` is `a ? b : false`, and `a || b` is `a ? true : b`.
Operand Lowering::logical(const Expr& expr, const Operand& left) {
  const bool is_or = expr.op->fn == ir::Fn::Or;
  front::Alternative right;
  right.code = flow_.capture([&] { right.value = emit_.truth(value(*expr.operands[1]).value); });
  emit_.set_loc(expr.loc);
  front::Alternative decided{flow_.capture([] {}), emit_.integer({boolean}, is_or ? 1 : 0)};
  if (is_or) std::swap(right, decided);
  return {front::choose(emit_, flow_, emit_.truth(left.value), right, decided, {boolean})};
}

Operand Lowering::conditional(const Expr& expr) {
  Value* test = emit_.truth(value(*expr.operands[0]).value);
  Operand yes;
  Operand no;
  const front::Flow::Arm yes_code = flow_.capture([&] { yes = expression(*expr.operands[1]); });
  const front::Flow::Arm no_code = flow_.capture([&] { no = expression(*expr.operands[2]); });
  emit_.set_loc(expr.loc);
  if (yes.value == nullptr && no.value == nullptr && test->type.is_scalar()) {
    flow_.join(test, yes_code, no_code);
    return {};
  }
  require_value(yes, *expr.operands[1]);
  require_value(no, *expr.operands[2]);

  ir::Type element{choice_type(yes.type().dtype, no.type().dtype)};
  if (yes.type().is_pointer() || no.type().is_pointer()) {
    element = (yes.type().is_pointer() ? yes : no).type().with_shape({});
    for (Operand* arm : {&yes, &no}) {
      if (is_null_constant(arm->value)) arm->value = emit_.constant(element, 0);
    }
    if (yes.type().with_shape({}) != no.type().with_shape({})) {
      fail_at(expr.loc, "the arms of '?:' are {} and {}, which have no common type", spell(yes.type()),
              spell(no.type()));
    }
  }
  const Qualifiers both{yes.qualifiers.constant | no.qualifiers.constant,
                        yes.qualifiers.is_volatile | no.qualifiers.is_volatile,
                        yes.qualifiers.is_void || no.qualifiers.is_void};
  return {front::choose(emit_, flow_, test, {yes_code, yes.value}, {no_code, no.value}, element), both};
}

Operand Lowering::cast(const Expr& expr) {
  const Operand operand = expression(*expr.operands[0]);
  if (expr.type->is_void() && expr.kind == Kind::Cast) return {};
  require_value(operand, *expr.operands[0]);
  emit_.set_loc(expr.loc);
  CType type = resolve(*expr.type, &operand);
  // A scalar type converts each element of a tile.
  if (type.ir.is_scalar() && operand.type().size() > 1) type.ir.shape = operand.type().shape;
  if (expr.kind == Kind::Cast) return convert(emit_, operand, type, Conversion::Explicit);

  const ir::Type& from = operand.type();
  if (type.is_void() || from.storage() == boolean || type.ir.storage() == boolean) {
    fail_at(expr.loc, "bitcast takes and gives only numbers and pointers");
  }
  if (size_of(from.storage()) * from.size() != size_of(type.ir.storage()) * type.ir.size()) {
    fail_at(expr.loc, "cannot bitcast {} to {}: the sizes differ", spell(from), spell(type.ir));
  }
  return {reinterpret(emit_, operand.value, type.ir), type.qualifiers};
}

Operand Lowering::size_of_type(const Expr& expr) {
  const CType type = resolve(*expr.type);
  if (type.is_void()) fail_at(expr.loc, "void has no size");
  return {emit_.integer({u64}, std::int64_t{size_of(type.ir.storage())} * type.ir.size())};
}

}  // namespace tw::tilec
