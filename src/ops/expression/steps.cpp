#include "ops/expression/steps.hpp"

#include <algorithm>
#include <cmath>

#include "front/tilec/types.hpp"
#include "ops/expression/callees.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

using tilec::Expr;

std::string spelling_of(const tilec::Literal& value) {
  if (!is_float(value.type)) {
    return value.type == u64 ? fmt::format("{}UL", value.bits)
                             : fmt::format("({})", static_cast<std::int64_t>(value.bits));
  }
  const double number = to_double(value.type, value.bits);
  return std::isfinite(number) ? Constant(number).to_string() : "INFINITY";
}

ExpressionStep step_of(const Expr& expr, std::string_view functions) {
  const int operands = count(expr.operands);
  const std::string text(expr.text);
  switch (expr.kind) {
    case Expr::Kind::Literal: return {"", 0, spelling_of(expr.literal)};
    case Expr::Kind::Name: return {"input", 0, text};
    case Expr::Kind::Unary: return {text, 1, "(" + text + "{})"};
    case Expr::Kind::Binary:
      return {std::string(expr.op->spelling), 2, fmt::format("({{}} {} {{}})", expr.op->spelling)};
    case Expr::Kind::Conditional: return {"?:", 3, "({} ? {} : {})"};
    case Expr::Kind::Cast:
      return {is_float(expr.type->dtype) ? "cast" : "", 1, fmt::format("(({}){{}})", tilec::spell({expr.type->dtype}))};
    case Expr::Kind::Bitcast: return {"", 1, fmt::format("bitcast<{}>({{}})", tilec::spell({expr.type->dtype}))};
    case Expr::Kind::Call:
      return {defines_function(functions, text) ? "function" : text, operands,
              fmt::format("{}({})", text, join(std::vector<std::string>(operands, "{}")))};
    default: fail_at(expr.loc, "an expression may hold only numbers, inputs, operators, casts and calls");
  }
}

}  // namespace

std::vector<ExpressionStep> steps_of(const Expr& root, std::string_view functions) {
  std::vector<ExpressionStep> steps;
  for (std::vector<const Expr*> waiting = {&root}; !waiting.empty();) {
    const Expr& expr = *waiting.back();
    waiting.pop_back();
    steps.push_back(step_of(expr, functions));
    waiting.insert(waiting.end(), expr.operands.begin(), expr.operands.end());
  }
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace tw::ops
