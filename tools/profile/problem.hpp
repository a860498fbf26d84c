// What is profiled: the arguments of an operation, and one value for each.
#pragma once

#include <optional>

#include "commands.hpp"

namespace tw::profile {

using tool::Assignments;
using tool::UsageError;

/// A flag of an operation, and a column of its reports.
struct Argument {
  enum class Kind {
    Integer,  ///< Takes lists, ranges and expressions over the other integers.
    Real,
    Choice,
    Boolean,
    Tensor,  ///< TYPE[:LAYOUT].
    Text,    ///< Taken whole, commas and all.
    Texts,   ///< A list, whose commas stand outside brackets.
    Any,     ///< As Integer, but what is no integer stays as it is written.
  };

  std::string name;
  Kind kind = Kind::Integer;
  std::string fallback;  ///< If this is empty too, the operation decides.
  std::string help;
  std::vector<std::string> choices;
  std::vector<std::string> aliases;
  std::int64_t least = 1;
  bool is_essential = false;  ///< The table shows it even if it is not given.
  bool is_inert = false;      ///< It is taken for cutlass_profiler's sake, and changes nothing.
};

/// An extent, and the type of a tensor. Both are essential.
Argument size_argument(std::string name, std::int64_t fallback, std::string help);
Argument type_argument(std::string name, std::string help);

/// One that changes nothing.
Argument inert(std::string name, Argument::Kind kind = Argument::Kind::Integer, std::string fallback = "",
               std::vector<std::string> choices = {});

/// Case counts, as between `k` and `K`, but `-` and `_` are alike. Null if there is none.
const Argument* find_argument(const std::vector<Argument>& arguments, std::string_view name);

bool same_flag(std::string_view a, std::string_view b);

/// Values that have been checked against their arguments. An empty one is not set.
class Problem {
 public:
  const Assignments& values() const { return values_; }
  void set(std::string_view name, std::string value);

  const std::string& text(std::string_view name) const;
  bool has(std::string_view name) const { return !text(name).empty(); }
  std::int64_t integer(std::string_view name, std::int64_t otherwise = 0) const;
  double real(std::string_view name) const;
  bool is_on(std::string_view name) const { return text(name) == "true"; }

  /// Those that are numbers, for expressions.
  Constants numbers() const;

 private:
  Assignments values_;
};

/// Throws a UsageError that begins with the flag.
[[noreturn]] void reject(std::string_view flag, std::string_view cause);

bool parse_boolean(std::string_view flag, std::string_view text);

/// The value of a Python expression, or nothing if it has a mistake or is no number.
std::optional<Constant> evaluate_number(std::string_view expression, const Constants& variables);

}  // namespace tw::profile
