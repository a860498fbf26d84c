#include "front/triton/knobs.hpp"

#include <algorithm>
#include <cstdlib>

#include "front/triton/evaluator.hpp"

namespace tw::triton {
namespace {

/// None if nothing sets it.
Object setting(Evaluator& evaluator, const std::string& knob, std::string_view variable) {
  Object value = evaluator.library_object(knob);
  const Variables& assigned = evaluator.environment().variables;
  const auto own = assigned.find(variable);
  // A binding settles what the files leave open.
  const bool is_settled = own != assigned.end() && own->second.is(Object::Kind::Unknown) && evaluator.find_bound(knob);
  if (own != assigned.end() && !is_settled && (value.is(Object::Kind::Path) || evaluator.find_bound(knob)))
    value = own->second;
  if (value.is(Object::Kind::Unknown)) {
    evaluator.refuse(value, fmt::format("code that needs Python may set {}; bind it (--bind {}=...)", variable, knob));
  }
  return value.is(Object::Kind::Path) ? Object() : value;
}

bool flag(Evaluator& evaluator, const std::string& knob, std::string_view variable, bool otherwise = false) {
  const Object value = setting(evaluator, knob, variable);
  if (value.is_none()) return otherwise;
  return value.is(Object::Kind::String) ? is_switched_on(value.text()) : is_true(evaluator, value);
}

}  // namespace

std::string reported_version() {
  const char* chosen = std::getenv("TILEWRIGHT_TRITON_VERSION");
  return chosen != nullptr && *chosen != '\0' ? chosen : "3.9.0";
}

bool is_switched_on(std::string_view text) {
  const auto is_alike = [](char given, char lower) { return given == lower || (lower >= 'a' && given == lower - 32); };
  return std::ranges::any_of(std::to_array<std::string_view>({"1", "y", "on", "yes", "true"}),
                             [&](std::string_view word) { return std::ranges::equal(text, word, is_alike); });
}

Knobs read_knobs(Evaluator& evaluator) {
  if (flag(evaluator, "triton.knobs.compilation.override", "TRITON_KERNEL_OVERRIDE"))
    evaluator.fail("TRITON_KERNEL_OVERRIDE is set, but a kernel cannot be replaced by a file of Triton's IR");
  if (flag(evaluator, "triton.knobs.runtime.interpret", "TRITON_INTERPRET")) return {true, false, "ieee"};
  const Object precision = setting(evaluator, kF32DefaultKnob, "TRITON_F32_DEFAULT");
  return {flag(evaluator, kDebugKnob, "TRITON_DEBUG"),
          flag(evaluator, "triton.knobs.language.default_fp_fusion", "TRITON_DEFAULT_FP_FUSION", true) &&
              !flag(evaluator, "triton.knobs.language.force_disable_fp_fusion", "TRITON_FORCE_DISABLE_FP_FUSION"),
          precision.is_none() ? std::nullopt : std::optional(to_text(evaluator, precision))};
}

}  // namespace tw::triton
