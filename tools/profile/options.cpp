#include <algorithm>
#include <cmath>

#include "profile/flags.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

const Flag* find_flag(std::string_view name) {
  for (const FlagGroup& group : common_flags()) {
    for (const Flag& flag : group.flags) {
      if (same_flag(flag.name, name)) return &flag;
    }
  }
  return nullptr;
}

/// The short flags of `run`, as long ones.
std::string spelt_out(const std::string& word) {
  if (word == "-h") return "--help";
  if (!word.starts_with("-D") && !word.starts_with("-I")) return word;
  return (word[1] == 'D' ? "--define" : "--include") + (word.size() > 2 ? '=' + word.substr(2) : "");
}

void apply(const Flag& flag, Options& options, std::string text) {
  if (flag.name == "define" && text.find('=') == std::string::npos) text += "=1";
  try {
    flag.apply(options, {flag.name, std::move(text)});
  } catch (const CallError& error) {
    reject(flag.name, error.what());
  }
}

}  // namespace

int FlagValue::count() const {
  const int value = parse_number<int>(text).value_or(-1);
  if (value < 0) reject(flag, fmt::format("'{}' should be one integer, 0 or more", text));
  return value;
}

double FlagValue::real() const {
  const double value = parse_number<double>(text).value_or(-1);
  if (value < 0 || !std::isfinite(value)) reject(flag, fmt::format("'{}' should be a number, 0 or more", text));
  return value;
}

std::string FlagValue::one_of(const std::vector<std::string>& choices) const {
  if (std::ranges::count(choices, text) == 0) reject(flag, fmt::format("'{}' is none of {}", text, join(choices)));
  return text;
}

std::string FlagValue::path() const {
  if (text.empty()) reject(flag, "a value is missing");
  return text;
}

Assignments::value_type FlagValue::assignment(char separator) const {
  const std::size_t at = text.find(separator);
  if (at == std::string::npos || at == 0) reject(flag, fmt::format("'{}' should be NAME{}VALUE", text, separator));
  return {text.substr(0, at), text.substr(at + 1)};
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string word = spelt_out(words[index]);
    const std::size_t equals = word.find('=');
    const bool has_value = equals != std::string::npos;
    if (!word.starts_with("--")) {
      if (!has_value || equals == 0 || word.starts_with('-')) {
        throw UsageError(fmt::format("'{}' should be --FLAG=VALUE, or NAME=VALUE for a kernel's argument", word));
      }
      options.kernel_file.arguments.emplace_back(word.substr(0, equals), word.substr(equals + 1));
      continue;
    }
    const std::string name = word.substr(2, equals - 2);
    const Flag* flag = find_flag(name);
    const bool has_next = index + 1 < words.size() && !words[index + 1].starts_with("--");
    std::string text = has_value ? word.substr(equals + 1) : "true";
    if (!has_value && (flag == nullptr ? has_next : !flag->value.empty())) {
      if (!has_next) reject(name, "a value is missing");
      text = words[++index];
    }
    if (flag != nullptr) {
      apply(*flag, options, std::move(text));
    } else {
      options.others.emplace_back(name, std::move(text));
    }
  }
  return options;
}

std::string common_help() {
  std::string text;
  for (const FlagGroup& group : common_flags()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      text += fmt::format("  --{:<30} {}\n",
                          fmt::format("{}{}{}", flag.name, flag.value.empty() ? "" : "=", flag.value), flag.help);
    }
  }
  return text;
}

std::vector<std::string> common_flag_names() {
  std::vector<std::string> names;
  for (const FlagGroup& group : common_flags()) {
    for (const Flag& flag : group.flags) names.emplace_back(flag.name);
  }
  return names;
}

}  // namespace tw::profile
