#include <algorithm>
#include <cctype>
#include <set>

#include "profile/csv.hpp"
#include "profile/report/report.hpp"
#include "profile/sweep.hpp"
#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::profile {
namespace {

using runtime::refuse;

constexpr std::size_t kMaxListBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxColumns = 256;

/// The argument that a column gives, or nothing for a column of results. People head their columns "M" and "Batch
/// count".
std::optional<Argument> argument_for(const std::string& heading, std::vector<Argument>& arguments) {
  if (const Argument* exact = find_argument(arguments, heading)) return *exact;
  if (heading.empty() ||
      std::ranges::count(kLeadingColumns, heading) + std::ranges::count(kTrailingColumns, heading) > 0) {
    return std::nullopt;
  }
  std::string plain = heading;
  for (char& character : plain)
    character = character == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  if (const Argument* loose = find_argument(arguments, plain)) return *loose;
  runtime::warn(fmt::format("the column '{}' names no argument, so it only labels the rows", heading));
  return arguments.emplace_back(Argument{heading, Argument::Kind::Text});
}

std::vector<std::optional<Argument>> columns_of(const CsvRecord& headings, const std::string& path,
                                                std::vector<Argument>& arguments) {
  const std::vector<Argument> known = arguments;
  if (headings.cells.size() > kMaxColumns) refuse("{} has more than {} columns", path, kMaxColumns);
  std::vector<std::optional<Argument>> columns;
  std::set<std::string> names;
  for (const std::string& heading : headings.cells) {
    const std::optional<Argument>& column = columns.emplace_back(argument_for(heading, arguments));
    if (column && !names.insert(column->name).second)
      refuse("{}:{}: two columns give '{}'", path, headings.line, column->name);
  }
  if (std::ranges::none_of(known, [&](const Argument& argument) { return names.contains(argument.name); })) {
    refuse("{}:{}: no heading names an argument; --help lists them", path, headings.line);
  }
  return columns;
}

Problem problem_of(const CsvRecord& record, const std::vector<std::optional<Argument>>& columns,
                   bool has_decimal_commas) {
  Problem problem;
  for (std::size_t column = 0; column < record.cells.size(); ++column) {
    std::string cell = record.cells[column];
    if (cell.empty()) continue;
    if (column >= columns.size()) throw UsageError(fmt::format("'{}' is under no heading", cell));
    const std::optional<Argument>& argument = columns[column];
    if (!argument || argument->is_inert) continue;
    if (has_decimal_commas && argument->kind == Argument::Kind::Real) std::ranges::replace(cell, ',', '.');
    if (argument->kind == Argument::Kind::Integer && !runtime::parse_number<std::int64_t>(cell)) {
      reject(argument->name, fmt::format("'{}' is no integer", cell));
    }
    problem.set(argument->name, checked_value(*argument, cell));
  }
  return problem;
}

}  // namespace

std::vector<Problem> read_problem_list(const std::string& path, std::vector<Argument>& arguments) {
  const std::optional<std::string> text = runtime::read_file(path, kMaxListBytes);
  if (!text) refuse("cannot read {}: {}", path, runtime::last_system_error());
  const Csv csv = parse_csv(*text, path);
  if (csv.records.size() < 2)
    refuse("{} has no problem: it needs a line of headings, such as m,n,k, and then rows", path);
  if (csv.records.size() > kMaxProblems + 1) refuse("{} has more than {} problems", path, kMaxProblems);

  const std::vector<std::string>& headings = csv.records.front().cells;
  const std::vector<std::optional<Argument>> columns = columns_of(csv.records.front(), path, arguments);

  // An earlier report is a list too, in which each problem has one row of ours.
  const std::size_t provider = std::ranges::find(headings, "Provider") - headings.begin();
  std::vector<Problem> problems;
  for (const CsvRecord& record : std::span(csv.records).subspan(1)) {
    if (provider < record.cells.size() && (record.cells[provider] == kCublas || record.cells[provider] == kBlas))
      continue;
    try {
      problems.push_back(problem_of(record, columns, csv.separator != ','));
    } catch (const UsageError& error) {
      refuse("{}:{}: {}", path, record.line, error.what());
    }
  }
  if (problems.empty()) refuse("{} has only rows of other providers", path);
  return problems;
}

}  // namespace tw::profile
