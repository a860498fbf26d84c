#include "ops/expression/derivative.hpp"

#include <fmt/args.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "front/tilec/types.hpp"
#include "ops/expression/callees.hpp"
#include "ops/expression/slope_rules.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

using tilec::Expr;

/// Rules repeat their operands, so a derivative may be far longer than its expression.
constexpr std::size_t kMostBytes = 1 << 20;

struct Step {
  /// An operator such as "-" or "?:", a built-in's name, "cast", "input", "function" for one of the user's, or else "".
  std::string operation;
  std::string text;  ///< At first with "{}" for each operand.
  bool varies = false;
};

std::string spelling_of(const tilec::Literal& value) {
  if (!is_float(value.type)) {
    return value.type == u64 ? fmt::format("{}UL", value.bits)
                             : fmt::format("({})", static_cast<std::int64_t>(value.bits));
  }
  const double number = to_double(value.type, value.bits);
  return std::isfinite(number) ? Constant(number).to_string() : "INFINITY";
}

Step step_of(const Expr& expr, std::string_view functions) {
  const std::string text(expr.text);
  switch (expr.kind) {
    case Expr::Kind::Literal: return {"", spelling_of(expr.literal)};
    case Expr::Kind::Name: return {"input", text};
    case Expr::Kind::Unary: return {text, "(" + text + "{})"};
    case Expr::Kind::Binary: return {std::string(expr.op->spelling), fmt::format("({{}} {} {{}})", expr.op->spelling)};
    case Expr::Kind::Conditional: return {"?:", "({} ? {} : {})"};
    case Expr::Kind::Cast:
      return {is_float(expr.type->dtype) ? "cast" : "", fmt::format("(({}){{}})", tilec::spell({expr.type->dtype}))};
    case Expr::Kind::Bitcast: return {"", fmt::format("bitcast<{}>({{}})", tilec::spell({expr.type->dtype}))};
    case Expr::Kind::Call:
      return {defines_function(functions, text) ? "function" : text,
              fmt::format("{}({})", text, join(std::vector<std::string>(expr.operands.size(), "{}")))};
    default: fail_at(expr.loc, "an expression may hold only numbers, inputs, operators, casts and calls");
  }
}

std::unordered_map<const Expr*, Step> steps_of(const Expr& root, std::string_view functions, std::string_view by) {
  std::vector<const Expr*> order = {&root};
  for (std::size_t i = 0; i < order.size(); ++i) std::ranges::copy(order[i]->operands, std::back_inserter(order));
  std::unordered_map<const Expr*, Step> steps;
  for (auto expr = order.rbegin(); expr != order.rend(); ++expr) {
    Step step = step_of(**expr, functions);
    step.varies = step.operation == "input" && step.text == by;
    fmt::dynamic_format_arg_store<fmt::format_context> operands;
    for (const Expr* operand : (*expr)->operands) {
      operands.push_back(steps.at(operand).text);
      step.varies = step.varies || steps.at(operand).varies;
    }
    step.text = fmt::vformat(step.text, operands);
    steps.emplace(*expr, std::move(step));
  }
  return steps;
}

/// The first function that `formula` calls and the user has replaced, or "".
std::string replaced_builtin(std::string_view formula, std::string_view functions) {
  if (functions.empty()) return "";
  std::string name;
  for (const char letter : formula) {
    if (letter == '(' && !name.empty() && defines_function(functions, name)) return name;
    const bool is_of_name = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    name = is_of_name ? name + letter : "";
  }
  return "";
}

}  // namespace

Derivative derivative_of(const Expr& root, std::string_view functions, std::string_view by, std::string_view seed) {
  struct Pending {
    const Expr* expr;
    std::string slope;
    std::string conditions;
  };
  const std::unordered_map<const Expr*, Step> steps = steps_of(root, functions, by);
  std::string sum;
  for (std::vector<Pending> waiting = {{&root, std::string(seed), ""}}; !waiting.empty();) {
    const auto [expr, slope, conditions] = std::move(waiting.back());
    waiting.pop_back();
    const auto& [operation, text, varies] = steps.at(expr);
    if (!varies) continue;
    if (sum.size() + slope.size() > kMostBytes) return {.obstacle = "an expression whose derivative is too long"};
    std::vector<std::string> operands;
    for (const Expr* operand : expr->operands) operands.push_back(steps.at(operand).text);

    if (operation == "input") {
      sum += sum.empty() ? "" : " + ";
      sum += conditions.empty() ? slope : fmt::format("({}true ? {} : 0)", conditions, slope);
    } else if (operands.size() == 3 && (operation == "?:" || operation == "select" || operation == "where")) {
      waiting.push_back({expr->operands[1], slope, fmt::format("{}{} && ", conditions, operands[0])});
      waiting.push_back({expr->operands[2], slope, fmt::format("{}!{} && ", conditions, operands[0])});
    } else {
      for (int i = 0; i < count(operands); ++i) {
        if (!steps.at(expr->operands[i]).varies) continue;
        const std::optional<std::string> inner = slope_of_operand(operation, operands, i, text, slope);
        if (!inner) return {.obstacle = fmt::format("an expression that calls '{}'", text.substr(0, text.find('(')))};
        if (inner->empty()) continue;
        const std::vector<std::string> blanks(operands.size());
        const std::string name = replaced_builtin(*slope_of_operand(operation, blanks, i, "", "1"), functions);
        if (!name.empty()) {
          return {.obstacle = fmt::format(
                      "an expression whose derivative needs the built-in '{}', which 'functions' replaces", name)};
        }
        waiting.push_back({expr->operands[i], *inner, conditions});
      }
    }
  }
  return {sum};
}

}  // namespace tw::ops
