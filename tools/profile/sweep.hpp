// Turns the values of flags, and lists of problems, into problems.
#pragma once

#include <map>

#include "profile/problem.hpp"

namespace tw::profile {

inline constexpr std::size_t kMaxProblems = 100'000;

/// The values of each argument that was given, by its name.
using Sweep = std::map<std::string, std::vector<std::string>>;

/// Checks and expands what a flag was given, such as "64,128:512:128". `seed` is for the random items.
std::vector<std::string> expand_list(const Argument& argument, std::string_view text, std::uint64_t seed);

/// Checks a value that is no list, and gives it its usual spelling.
std::string checked_value(const Argument& argument, std::string_view text);

/// For each of `listed`, every combination of the values that it does not set itself. Earlier arguments change fastest.
std::vector<Problem> cross_product(const std::vector<Argument>& arguments, const Sweep& sweep,
                                   const std::vector<Problem>& listed);

/// A problem for each row of a CSV file whose headings name arguments. Other columns are added to `arguments`, as text.
std::vector<Problem> read_problem_list(const std::string& path, std::vector<Argument>& arguments);

/// Splits at the commas that are in no brackets.
std::vector<std::string_view> list_items(std::string_view text);

}  // namespace tw::profile
