#pragma once

#include <functional>

#include "profile/options.hpp"

namespace tw::profile {

/// What a flag was given. Each reading throws a UsageError that names the flag.
struct FlagValue {
  std::string_view flag;
  std::string text;

  bool boolean() const { return parse_boolean(flag, text); }
  /// These two are not negative.
  int count() const;
  double real() const;
  std::string one_of(const std::vector<std::string>& choices) const;
  std::string path() const;
  /// NAME, `separator`, and the rest.
  Assignments::value_type assignment(char separator) const;
};

struct Flag {
  std::string_view name;
  std::string_view value;  ///< For the help. Empty for a boolean, which needs no value.
  std::string_view help;
  std::function<void(Options&, const FlagValue&)> apply;
};

struct FlagGroup {
  std::string_view title;
  std::vector<Flag> flags;
};

const std::vector<FlagGroup>& common_flags();

}  // namespace tw::profile
