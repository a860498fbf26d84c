#include "profile/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "profile/tensor_flag.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Kind = Argument::Kind;
using Integers = std::vector<std::int64_t>;

/// No sum or difference of two of these overflows.
constexpr std::int64_t kLargest = std::int64_t{1} << 61;

void check_count(const Argument& argument, double count) {
  if (count > kMaxProblems) reject(argument.name, fmt::format("a sweep has at most {} problems", kMaxProblems));
}

Integers range(const Argument& argument, std::string_view item, const Integers& numbers) {
  const std::int64_t step = numbers.size() > 2 ? numbers[2] : 1;
  if (numbers.size() > 3 || step < 1 || numbers[0] > numbers[1]) {
    reject(argument.name, fmt::format("'{}' should be FIRST:LAST[:STEP], going up", item));
  }
  check_count(argument, static_cast<double>(numbers[1] - numbers[0]) / static_cast<double>(step));
  Integers values;
  for (std::int64_t value = numbers[0]; value <= numbers[1]; value += step) values.push_back(value);
  return values;
}

Integers random_values(const Argument& argument, std::string_view item, const Integers& numbers, std::uint64_t seed) {
  const bool is_logarithmic = item.starts_with("randlg2");
  const std::int64_t multiple = numbers.size() > 3 ? numbers[3] : 1;
  if (numbers.size() < 3 || numbers.size() > 4 || numbers[0] > numbers[1] || numbers[2] < 1 || multiple < 1 ||
      (is_logarithmic && numbers[0] < 1)) {
    reject(argument.name, fmt::format("'{}' should be rand:MIN:MAX:COUNT[:MULTIPLE], or the same with randlg2", item));
  }
  check_count(argument, static_cast<double>(numbers[2]));
  const auto scaled = [&](std::int64_t bound) {
    return is_logarithmic ? std::log2(bound) : static_cast<double>(bound);
  };
  // The name keeps m and n from drawing the same values.
  for (const char character : argument.name) seed = 131 * seed + character;
  std::mt19937_64 random(seed);
  Integers values(numbers[2]);
  for (std::int64_t& value : values) {
    const double drawn = std::lerp(scaled(numbers[0]), scaled(numbers[1]), std::ldexp(random(), -64));
    value = std::llround((is_logarithmic ? std::exp2(drawn) : drawn) / static_cast<double>(multiple)) * multiple;
    if (value < argument.least) value += multiple;
  }
  return values;
}

/// Nothing if the item is no range and no random list.
std::optional<Integers> generated(const Argument& argument, std::string_view item, std::uint64_t seed) {
  const std::vector<std::string_view> fields = split(item, ':');
  if (fields.size() < 2) return std::nullopt;
  const bool is_random = fields[0] == "rand" || fields[0] == "randlg2";
  Integers numbers;
  for (const std::string_view field : std::span(fields).subspan(is_random ? 1 : 0)) {
    numbers.push_back(parse_number<std::int64_t>(field).value_or(INT64_MAX));
    if (numbers.back() > -kLargest && numbers.back() < kLargest) continue;
    if (argument.kind == Kind::Any) return std::nullopt;
    reject(argument.name, fmt::format("'{}' in '{}' is no integer", field, item));
  }
  return is_random ? random_values(argument, item, numbers, seed) : range(argument, item, numbers);
}

/// What is no number is left for `work_out`.
std::string checked_integer(const Argument& argument, std::string_view text) {
  const auto value = parse_number<std::int64_t>(text);
  if (value && *value < argument.least) reject(argument.name, fmt::format("{} is below {}", text, argument.least));
  return value ? std::to_string(*value) : std::string(text);
}

/// Replaces expressions, which may use each other in any order, with their values.
void work_out(const std::vector<Argument>& arguments, Problem& problem) {
  const auto is_open = [&](const Argument& argument) {
    if (!problem.has(argument.name)) return false;
    if (argument.kind == Kind::Integer) return !parse_number<std::int64_t>(problem.text(argument.name));
    return argument.kind == Kind::Any && !parse_number<double>(problem.text(argument.name));
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Argument& argument : arguments) {
      const auto value =
          is_open(argument) ? evaluate_number(problem.text(argument.name), problem.numbers()) : std::nullopt;
      if (!value || (argument.kind == Kind::Integer && value->kind() != Constant::Kind::Integer)) continue;
      problem.set(argument.name, checked_value(argument, value->to_string()));
      has_changed = true;
    }
  }
  for (const Argument& argument : arguments) {
    if (argument.kind != Kind::Integer || !is_open(argument)) continue;
    reject(argument.name,
           fmt::format("'{}' is no integer, nor an expression of the other integers", problem.text(argument.name)));
  }
}

}  // namespace

std::vector<std::string_view> list_items(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && depth <= 0)) {
      items.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    } else if (std::string_view("([])").find(text[at]) != std::string_view::npos) {
      depth += text[at] == '(' || text[at] == '[' ? 1 : -1;
    }
  }
  return items;
}

std::string checked_value(const Argument& argument, std::string_view text) {
  if (text.empty() && argument.kind != Kind::Text) reject(argument.name, "a value is missing");
  switch (argument.kind) {
    case Kind::Integer: return checked_integer(argument, text);
    case Kind::Boolean: return parse_boolean(argument.name, text) ? "true" : "false";
    case Kind::Tensor: return TensorFlag::parse(argument.name, text).to_string();
    case Kind::Real:
      if (!std::isfinite(parse_number<double>(text).value_or(NAN)))
        reject(argument.name, fmt::format("'{}' is no finite number", text));
      break;
    case Kind::Choice:
      if (std::ranges::count(argument.choices, text) > 0) break;
      reject(argument.name, fmt::format("'{}' is none of {}", text, join(argument.choices)));
    case Kind::Text:
    case Kind::Texts:
    case Kind::Any: break;
  }
  return std::string(text);
}

std::vector<std::string> expand_list(const Argument& argument, std::string_view text, std::uint64_t seed) {
  if (argument.kind == Kind::Text) return {std::string(text)};
  std::vector<std::string> values;
  for (const std::string_view item : list_items(text)) {
    const bool takes_ranges = argument.kind == Kind::Integer || argument.kind == Kind::Any;
    const std::optional<Integers> many = takes_ranges ? generated(argument, item, seed + values.size()) : std::nullopt;
    if (!many) values.push_back(checked_value(argument, item));
    for (const std::int64_t value : many.value_or(Integers()))
      values.push_back(checked_value(argument, std::to_string(value)));
    check_count(argument, static_cast<double>(values.size()));
  }
  return values;
}

std::vector<Problem> cross_product(const std::vector<Argument>& arguments, const Sweep& sweep,
                                   const std::vector<Problem>& listed) {
  std::vector<Problem> problems;
  for (const Problem& given : listed) {
    std::vector<std::vector<std::string>> lists;
    double count = 1;
    for (const Argument& argument : arguments) {
      const bool is_swept = sweep.contains(argument.name) && !given.has(argument.name);
      const std::string& single = given.has(argument.name) ? given.text(argument.name) : argument.fallback;
      lists.push_back(is_swept ? sweep.at(argument.name) : std::vector{single});
      count *= static_cast<double>(lists.back().size());
      check_count(argument, count + static_cast<double>(problems.size()));
    }
    for (std::size_t number = 0; number < static_cast<std::size_t>(count); ++number) {
      Problem& problem = problems.emplace_back();
      for (std::size_t index = 0, rest = number; index < lists.size(); rest /= lists[index++].size()) {
        problem.set(arguments[index].name, lists[index][rest % lists[index].size()]);
      }
      work_out(arguments, problem);
    }
  }
  return problems;
}

}  // namespace tw::profile
