#include "ops/expression/complex_rules.hpp"

#include <algorithm>
#include <vector>

#include "support/report.hpp"

namespace tw::ops {
namespace {

constexpr ComplexRule kRules[] = {
    {"+", 2, "{0} + {2}", "{1} + {3}"},
    {"-", 1, "-{0}", "-{1}"},
    {"-", 2, "{0} - {2}", "{1} - {3}"},
    // Both products are rounded, so that a number times its conjugate is real.
    {"*", 2, "({0} * {2} + minus_zero_) - ({1} * {3} + minus_zero_)",
     "({0} * {3} + minus_zero_) + ({1} * {2} + minus_zero_)"},
    // The divisor is first brought to the unit circle, so that no square overflows.
    {"/", 2, "({0} * ({2} / hypot({2}, {3})) + {1} * ({3} / hypot({2}, {3}))) / hypot({2}, {3})",
     "({1} * ({2} / hypot({2}, {3})) - {0} * ({3} / hypot({2}, {3}))) / hypot({2}, {3})"},
    {"==", 2, "{0} == {2} && {1} == {3}", "", true},
    {"!=", 2, "{0} != {2} || {1} != {3}", "", true},
    {"complex", 2, "{0} - {3}", "{1} + {2}"},
    {"real", 1, "{0}", ""},
    {"imag", 1, "{1}", ""},
    {"conj", 1, "{0}", "-{1}"},
    {"abs", 1, "hypot({0}, {1})", ""},
    {"angle", 1, "atan2({1}, {0})", ""},
    {"square", 1, "({0} - {1}) * ({0} + {1})", "2 * {0} * {1}"},
    {"exp", 1, "exp({0}) * cos({1})", "{1} == 0 ? {1} : exp({0}) * sin({1})"},
    {"log", 1, "log(hypot({0}, {1}))", "atan2({1}, {0})"},
    {"isnan", 1, "isnan({0}) || isnan({1})", "", true},
    {"isfinite", 1, "isfinite({0}) && isfinite({1})", "", true},
};

}  // namespace

const ComplexRule* find_complex_rule(std::string_view name, int operands) {
  const auto* found = std::ranges::find_if(
      kRules, [&](const ComplexRule& rule) { return rule.name == name && rule.operands == operands; });
  return found == std::end(kRules) ? nullptr : found;
}

std::string complex_rule_names() {
  std::vector<std::string_view> names;
  for (const ComplexRule& rule : kRules) {
    if (names.empty() || names.back() != rule.name) names.push_back(rule.name);
  }
  return join(names);
}

}  // namespace tw::ops
