#include "profile/problem.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "front/triton/triton.hpp"
#include "support/text.hpp"

namespace tw::profile {

bool same_flag(std::string_view a, std::string_view b) {
  const auto plain = [](char character) { return character == '-' ? '_' : character; };
  return std::ranges::equal(a, b, {}, plain, plain);
}

Argument size_argument(std::string name, std::int64_t fallback, std::string help) {
  return {.name = std::move(name), .fallback = std::to_string(fallback), .help = std::move(help), .is_essential = true};
}

Argument type_argument(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Argument::Kind::Tensor, .help = std::move(help), .is_essential = true};
}

Argument inert(std::string name, Argument::Kind kind, std::string fallback, std::vector<std::string> choices) {
  return {.name = std::move(name),
          .kind = kind,
          .fallback = std::move(fallback),
          .choices = std::move(choices),
          .least = 0,
          .is_inert = true};
}

const Argument* find_argument(const std::vector<Argument>& arguments, std::string_view name) {
  const auto is_meant = [&](const std::string& spelling) { return same_flag(spelling, name); };
  for (const Argument& argument : arguments) {
    if (is_meant(argument.name) || std::ranges::any_of(argument.aliases, is_meant)) return &argument;
  }
  return nullptr;
}

void Problem::set(std::string_view name, std::string value) {
  const auto found = std::ranges::find(values_, name, &Assignments::value_type::first);
  (found != values_.end() ? *found : values_.emplace_back(name, "")).second = std::move(value);
}

const std::string& Problem::text(std::string_view name) const {
  static const std::string unset;
  const auto found = std::ranges::find(values_, name, &Assignments::value_type::first);
  return found != values_.end() ? found->second : unset;
}

std::int64_t Problem::integer(std::string_view name, std::int64_t otherwise) const {
  return parse_number<std::int64_t>(text(name)).value_or(otherwise);
}

double Problem::real(std::string_view name) const { return parse_number<double>(text(name)).value_or(0); }

Constants Problem::numbers() const {
  Constants numbers;
  for (const auto& [name, text] : values_) {
    if (const auto integer = parse_number<std::int64_t>(text)) {
      numbers.push_back({name, *integer});
    } else if (const auto real = parse_number<double>(text)) {
      numbers.push_back({name, *real});
    }
  }
  return numbers;
}

void reject(std::string_view flag, std::string_view cause) { throw UsageError(fmt::format("--{}: {}", flag, cause)); }

bool parse_boolean(std::string_view flag, std::string_view text) {
  if (text == "true" || text == "1" || text == "True" || text == "TRUE" || text == "on") return true;
  if (text == "false" || text == "0" || text == "False" || text == "FALSE" || text == "off") return false;
  reject(flag, fmt::format("'{}' should be true or false", text));
}

std::optional<Constant> evaluate_number(std::string_view expression, const Constants& variables) {
  try {
    const Constant value = triton::evaluate("expression", expression, variables);
    if (value.kind() == Constant::Kind::Integer || value.kind() == Constant::Kind::Real) return value;
  } catch (const Error&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace tw::profile
