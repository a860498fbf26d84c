#include "ops/expression/slope_rules.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "support/text.hpp"

namespace tw::ops {
namespace {

/// The slope of each operand, given the slope {d} of the result {y}.
struct Rule {
  std::string_view names;
  std::array<std::string_view, 3> slopes;
};

// Equal operands of `max` and `min` share the slope.
constexpr Rule kRules[] = {
    {"+ add", {"{d}", "{d}"}},
    {"identity cast", {"{d}"}},
    {"- sub", {"{d}", "-{d}"}},
    {"rsub", {"-{d}", "{d}"}},
    {"negation", {"-{d}"}},
    {"* mul", {"{d} * {1}", "{d} * {0}"}},
    {"/ div div_exact", {"{d} / {1}", "-{d} * {y} / {1}"}},
    {"rdiv", {"-{d} * {y} / {0}", "{d} / {0}"}},
    {"fma", {"{d} * {1}", "{d} * {0}", "{d}"}},
    {"max", {"{0} < {1} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)", "{1} < {0} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)"}},
    {"min", {"{0} > {1} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)", "{1} > {0} ? 0 : {d} * ({0} == {1} ? 0.5 : 1)"}},
    {"fmax", {"{0} >= {1} || isnan({1}) ? {d} : 0", "{0} >= {1} || isnan({1}) ? 0 : {d}"}},
    {"fmin", {"{0} <= {1} || isnan({1}) ? {d} : 0", "{0} <= {1} || isnan({1}) ? 0 : {d}"}},
    {"clip",
     {"{0} >= {1} && {0} <= {2} ? {d} : 0", "{0} < {1} && {1} <= {2} ? {d} : 0", "{0} > {2} || {1} > {2} ? {d} : 0"}},
    {"fdim", {"{0} > {1} ? {d} : 0", "{0} > {1} ? -{d} : 0"}},
    {"relu", {"{0} <= 0 ? 0 : {d}"}},
    {"abs fabs", {"{d} * sign({0})"}},
    {"copysign", {"{d} * sign({0}) * sign({y})", "0"}},
    {"mod fmod remainder", {"{d}", "-{d} * rint(({0} - {y}) / {1})"}},
    {"rmod", {"-{d} * rint(({1} - {y}) / {0})", "{d}"}},
    {"ldexp scalbn", {"ldexp({d}, {1})", "0"}},
    {"square", {"{d} * 2 * {0}"}},
    {"reciprocal", {"-{d} * square({y})"}},
    {"sqrt", {"{d} / (2 * {y})"}},
    {"rsqrt", {"{d} * -0.5 * {y} * square({y})"}},
    {"cbrt", {"{d} / (3 * square({y}))"}},
    {"rcbrt", {"{d} * square(square({y})) / -3"}},
    {"power pow",
     {"{1} == 0 ? 0 : {d} * {1} * power({0}, {1} - 1.0)",
      "{0} == 0 && {1} >= 0 || {0} > 0 && {y} == 0 ? 0 : {d} * {y} * log_exact({0})"}},
    {"rpow",
     {"{1} == 0 && {0} >= 0 || {1} > 0 && {y} == 0 ? 0 : {d} * {y} * log_exact({1})",
      "{0} == 0 ? 0 : {d} * {0} * power({1}, {0} - 1.0)"}},
    {"hypot",
     {"{y} == 0 ? 0 : {d} * (isinf({y}) ? sign({0}) / hypot(1, {1} / {0}) : {0} / {y})",
      "{y} == 0 ? 0 : {d} * (isinf({y}) ? sign({1}) / hypot(1, {0} / {1}) : {1} / {y})"}},
    {"exp exp_exact", {"{d} * {y}"}},
    {"exp2", {"{d} * {y} * log(2)"}},
    {"exp10", {"{d} * {y} * log(10)"}},
    {"expm1", {"{d} * exp({0})"}},
    {"log log_exact", {"{d} / {0}"}},
    {"log2", {"{d} / ({0} * log(2))"}},
    {"log10", {"{d} / ({0} * log(10))"}},
    {"log1p", {"{d} / (1 + {0})"}},
    {"logaddexp",
     {"{d} * (isinf({0}) && {0} == {1} ? 0.5 : sigmoid({0} - {1}))",
      "{d} * (isinf({1}) && {1} == {0} ? 0.5 : sigmoid({1} - {0}))"}},
    {"sin", {"{d} * cos({0})"}},
    {"cos", {"-{d} * sin({0})"}},
    {"tan", {"{d} * (1 + square({y}))"}},
    {"sinpi", {"{d} * {pi} * cospi({0})"}},
    {"cospi", {"-{d} * {pi} * sinpi({0})"}},
    {"sinh", {"{d} * cosh({0})"}},
    {"cosh", {"{d} * sinh({0})"}},
    {"tanh", {"{d} * (1 - square({y}))"}},
    {"asin arcsin", {"{d} * rsqrt((1 - {0}) * (1 + {0}))"}},
    {"acos arccos", {"-{d} * rsqrt((1 - {0}) * (1 + {0}))"}},
    {"atan arctan", {"{d} / (1 + square({0}))"}},
    {"atan2 arctan2",
     {"hypot({0}, {1}) == 0 || isinf(hypot({0}, {1})) ? 0 : {d} * ({1} / hypot({0}, {1}) / hypot({0}, {1}))",
      "hypot({1}, {0}) == 0 || isinf(hypot({1}, {0})) ? 0 : -{d} * ({0} / hypot({1}, {0}) / hypot({1}, {0}))"}},
    {"asinh arcsinh", {"{d} / hypot({0}, 1)"}},
    {"acosh arccosh", {"{d} * rsqrt({0} - 1) * rsqrt({0} + 1)"}},
    {"atanh arctanh", {"{d} / ((1 - {0}) * (1 + {0}))"}},
    {"degrees", {"degrees({d})"}},
    {"radians", {"radians({d})"}},
    {"erf", {"{d} * {erf_scale} * exp(-square({0}))"}},
    {"erfc", {"-{d} * {erf_scale} * exp(-square({0}))"}},
    {"erfcx", {"{d} * ({0} > 1e4 ? -{y} / {0} : 2 * {0} * {y} - {erf_scale})"}},
    {"erfinv", {"{d} * exp(square({y})) / {erf_scale}"}},
    {"erfcinv", {"-{d} * exp(square({y})) / {erf_scale}"}},
    {"normcdf", {"{d} * {bell}"}},
    {"normcdfinv", {"{d} * exp(square({y}) / 2) * {root_2_pi}"}},
    {"gamma tgamma", {"{d} * {y} * digamma({0})"}},
    {"gammaln lgamma", {"{d} * digamma({0})"}},
    {"sigmoid", {"{d} * {y} * sigmoid(-{0})"}},
    {"log_sigmoid", {"{d} * sigmoid(-{0})"}},
    {"softplus softrelu", {"{d} * sigmoid({0})"}},
    {"softsign", {"{d} / square(1 + abs({0}))"}},
    {"silu", {"{d} * sigmoid({0}) * (1 + {near} * sigmoid(-{0}))"}},
    {"mish", {"{d} * (tanh(softplus({0})) + {near} * sigmoid({0}) * (1 - square(tanh(softplus({0})))))"}},
    {"gelu gelu_erf", {"{d} * (normcdf({0}) + {near} * {bell})"}},
    {"gelu_tanh", {"{d} * sigmoid({gelu_logit}) * (1 + {near} * sigmoid(-{gelu_logit}) * {gelu_logit_slope})"}},
    {"smooth_l1",
     {"{d} * clip({0} * {1} * {1}, -1, 1)",
      "{d} * (abs({0}) * {1} * {1} < 1 ? {1} * {0} * {0} : 1.0 / {1} / {1} / {1})"}},
};

constexpr Rule kUnaryRules[] = {{"-", {"-{d}"}}, {"smooth_l1", {"{d} * clip({0}, -1, 1)"}}};

/// These are level wherever they have a slope.
constexpr std::string_view kLevel =
    "! < <= > >= == != && || sign floor ceil trunc fix round rint nearbyint floor_divide logb ilogb lrint llrint "
    "lround "
    "llround isnan isinf isposinf isneginf isfinite isnormal signbit equal not_equal less less_equal greater "
    "greater_equal logical_and logical_or logical_xor logical_not";

bool is_among(std::string_view name, std::string_view names) { return std::ranges::count(split(names, ' '), name) > 0; }

std::optional<std::string_view> find_rule(std::string_view name, std::size_t operands, int which) {
  if (name.empty() || is_among(name, kLevel)) return "0";
  for (const std::span<const Rule> rules :
       {std::span<const Rule>(kUnaryRules).first(operands == 1 ? 2 : 0), {kRules}}) {
    const auto rule = std::ranges::find_if(rules, [&](const Rule& each) { return is_among(name, each.names); });
    if (rule != rules.end()) return rule->slopes[which];
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> slope_of_operand(std::string_view operation, std::span<const std::string> operands,
                                            int which, std::string_view text, std::string_view slope) {
  std::optional<std::string_view> rule = find_rule(operation, operands.size(), which);
  // As in C, `sqrtf` is `sqrt`.
  if (!rule && operation.size() > 1 && operation.ends_with('f')) {
    rule = find_rule(operation.substr(0, operation.size() - 1), operands.size(), which);
  }
  if (!rule) return std::nullopt;
  if (rule == "0" || rule->empty()) return "";
  if (rule == "{d}") return std::string(slope);

  using std::numbers::pi;
  const auto operand = [&](std::size_t i) { return i < operands.size() ? std::string_view(operands[i]) : ""; };
  // Activations are straight lines long before this. Further out, their rules would multiply an infinity by 0.
  const std::string near = fmt::format("clip({}, -1e4, 1e4)", operands[0]);
  const double gelu_scale = 2 * std::sqrt(2 / pi);
  const std::string formula =
      fmt::format(fmt::runtime(*rule), operand(0), operand(1), operand(2), fmt::arg("d", slope), fmt::arg("y", text),
                  fmt::arg("near", near), fmt::arg("pi", pi), fmt::arg("root_2_pi", std::sqrt(2 * pi)),
                  fmt::arg("erf_scale", 2 / std::sqrt(pi)),
                  fmt::arg("bell", fmt::format("exp(-square({}) / 2) * {}", near, 1 / std::sqrt(2 * pi))),
                  fmt::arg("gelu_logit", fmt::format("{0} * {1} * (1 + 0.044715 * square({1}))", gelu_scale, near)),
                  fmt::arg("gelu_logit_slope", fmt::format("{} * (1 + 0.134145 * square({}))", gelu_scale, near)));
  return "(" + formula + ")";
}

}  // namespace tw::ops
