#include "ops/expression.hpp"

#include <algorithm>

#include "front/tilec/lexer.hpp"
#include "front/tilec/parser.hpp"
#include "ops/expression/derivative.hpp"
#include "ops/expression/translate.hpp"
#include "runtime/context/context.hpp"
#include "support/per_thread.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

constexpr std::size_t kMaxExpressionBytes = 64 << 10;

void check_inputs(std::span<const ExpressionInput> inputs) {
  for (auto input = inputs.begin(); input != inputs.end(); ++input) {
    if (tilec::classify(input->name) != tilec::Token::Kind::Name) {
      refuse("an input is called '{}', which is not a name", input->name);
    }
    if (std::any_of(inputs.begin(), input, [&](const ExpressionInput& other) { return other.name == input->name; })) {
      refuse("there are two inputs called '{}'", input->name);
    }
  }
}

const tilec::Expr& parse(std::string_view text, const std::vector<std::string_view>& names, tilec::Program& program) {
  // No preprocessor runs, so a directive is a mistake like any other.
  const tilec::Tokens tokens = tokenize(program.text.keep(SourceFile{"<expression>", std::string(text)}), program.text);
  return *tilec::Parser(tokens, program).parse_lone_expression(names);
}

Expression compile(std::string_view text, std::span<const ExpressionInput> inputs, std::string_view name,
                   std::string_view functions) {
  check_inputs(inputs);
  tilec::Program program;
  std::vector<std::string_view> names;
  for (const ExpressionInput& input : inputs) names.push_back(input.name);
  return translate(parse(text, names, program), inputs, name, functions);
}

}  // namespace

ExpressionInput expression_input(const NamedOperand& operand) {
  if (const TensorView* tensor = operand.value.tensor()) return {operand.name, tensor->dtype()};
  const Constant::Kind kind = operand.value.number()->kind();
  if (kind == Constant::Kind::Bool) return {operand.name, boolean, true};
  if (kind == Constant::Kind::Expression) return {operand.name, u64, true};
  return {operand.name, kind == Constant::Kind::Integer ? i64 : f64, true};
}

std::shared_ptr<const Expression> compile_expression(std::string_view text, std::span<const ExpressionInput> inputs,
                                                     std::string_view name, std::string_view functions) {
  if (text.size() > kMaxExpressionBytes) {
    refuse("the expression has {} bytes, and the limit is {}", text.size(), kMaxExpressionBytes);
  }
  const Spare<runtime::Key> key;
  for (const std::string_view part : {text, name, functions}) key->add_text(part);
  for (const auto& [input_name, dtype, is_weak, is_scalar] : inputs) {
    key->add_text(input_name);
    key->add(static_cast<int>(dtype) << 2 | (is_weak ? 2 : 0) | (is_scalar ? 1 : 0));
  }
  runtime::Memo<void>& compiled = runtime::current_context().expressions;
  std::shared_ptr<const void> found = compiled.find(*key);
  if (!found) found = compiled.keep(*key, std::make_shared<const Expression>(compile(text, inputs, name, functions)));
  return std::static_pointer_cast<const Expression>(std::move(found));
}

Derivative differentiate(std::string_view text, const std::vector<std::string_view>& inputs, std::string_view functions,
                         std::string_view by, std::string_view seed) {
  tilec::Program program;
  return derivative_of(parse(text, inputs, program), functions, by, seed);
}

}  // namespace tw::ops
