#include "ops/attention/expressions.hpp"

#include <algorithm>

#include "ops/expression.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops::attn {
namespace {

/// Each tensor takes five of a kernel's parameters.
constexpr std::size_t kMostInputs = 24;
/// What an expression knows beside its inputs. A mask knows all but the last.
constexpr std::array<std::string_view, 5> kOwnNames = {"batch", "head", "query", "key", "score"};

/// The general kernel may not depend on strides.
bool differs_along(const Problem& problem, const Operand& input, int axis) {
  const TensorView* tensor = input.tensor();
  if (tensor == nullptr) return false;
  return problem.attempt.is_general || (tensor->shape()[axis] != 1 && tensor->strides()[axis] != 0);
}

/// An input that is the same along an axis is loaded as a vector or a scalar.
std::string value_of(const Problem& problem, const Operand& input, const std::string& name) {
  if (input.tensor() == nullptr) return name;
  constexpr std::array<std::string_view, 4> kTerms = {" + batch * {}_batch", " + head * {}_head", " + row * {}_token",
                                                      " + column * {}_feature"};
  std::string address = name;
  for (int axis = 0; axis < 4; ++axis) {
    if (differs_along(problem, input, axis)) address += fmt::format(fmt::runtime(kTerms[axis]), name);
  }
  return fmt::format("*?({} && {})({})", differs_along(problem, input, 2) ? "is_row" : "true",
                     differs_along(problem, input, 3) ? "is_column" : "true", address);
}

Operand checked_input(const Problem& problem, const NamedOperand& input) {
  if (std::ranges::count(kOwnNames, input.name) > 0) {
    refuse("an input is called '{}', which is a name that attention gives to its expressions", input.name);
  }
  const TensorView* tensor = input.value.tensor();
  if (tensor == nullptr) return input.value;
  require_device(problem.stream, *tensor, input.name);
  if (is_complex(tensor->dtype()))
    refuse("'{}' has the type {}, but must be real", input.name, name_of(tensor->dtype()));
  return broadcast_to(*tensor, {problem.batches, problem.heads, problem.queries, problem.keys}, input.name);
}

}  // namespace

Expressions::Expressions(const Problem& problem, bool needs_slope) {
  const AttentionOptions& options = problem.options;
  if (options.inputs.size() > kMostInputs) {
    refuse("there are {} 'inputs', and the most is {}", options.inputs.size(), kMostInputs);
  }
  if (!options.inputs.empty() && options.score.empty() && options.mask.empty()) {
    refuse("'{}' is an input, but there is no 'score' or 'mask' to read it", options.inputs.front().name);
  }
  std::string parameters = "float minus_zero";
  std::string arguments = "minus_zero";
  std::string values = "minus_zero";
  std::vector<ExpressionInput> known;
  for (const NamedOperand& input : options.inputs) {
    const std::string name = fmt::format("input{}", inputs.size());
    inputs.push_back(checked_input(problem, input));
    known.push_back(expression_input(input));
    const bool is_tensor = input.value.tensor() != nullptr;
    parameters +=
        fmt::format(fmt::runtime(is_tensor ? ", TENSOR(const {}*, {})" : ", {} {}"), name_of(known.back().dtype), name);
    arguments += is_tensor ? fmt::format(", PASS_TENSOR({})", name) : ", " + name;
    values += ", " + value_of(problem, inputs.back(), name);
  }
  source = fmt::format("#define INPUT_PARAMETERS {}\n#define INPUT_ARGUMENTS {}\n", parameters, arguments);

  const auto define = [&](std::string_view name, std::string_view text, bool knows_score) {
    const auto own = std::span(kOwnNames).first(knows_score ? 5 : 4);
    std::vector<ExpressionInput> all = known;
    for (const std::string_view each : own) all.push_back({std::string(each), each == "score" ? f32 : i32});
    const auto expression = compile_expression(text, all, fmt::format("{}_expression", name));
    source += fmt::format(
        "{0}__device__ auto given_{1}({2}PAIRS, INPUT_PARAMETERS) {{ return {3}{1}_expression({4}, {5}); }}\n",
        expression->function, name, knows_score ? "auto score, " : "", knows_score ? "" : "(bool)", values, join(own));
    return expression;
  };
  if (!options.score.empty()) define("score", options.score, true);
  if (!options.score.empty() && needs_slope) {
    std::vector<std::string_view> names(kOwnNames.begin(), kOwnNames.end());
    for (const NamedOperand& input : options.inputs) names.push_back(input.name);
    const Derivative slope = differentiate(options.score, names, {}, "score", "((float)1)");
    if (!slope.obstacle.empty()) refuse("'score' has no backward pass, since it is {}", slope.obstacle);
    define("slope", slope.text.empty() ? "0.0" : slope.text, true);
  }
  if (options.mask.empty()) return;
  const auto mask = define("mask", options.mask, false);
  if (is_float(mask->type)) {
    refuse("'mask' gives {}, but must give a bool; a term that is added goes in 'score'", name_of(mask->type));
  }
  const auto differs_by = [&](int axis) {
    bool differs = mask->reads[inputs.size() + axis];
    for (int i = 0; i < count(inputs); ++i)
      differs = differs || (mask->reads[i] && differs_along(problem, inputs[i], axis));
    return differs;
  };
  mask_differs_by_batch = differs_by(0);
  mask_differs_by_head = differs_by(1);
}

}  // namespace tw::ops::attn
