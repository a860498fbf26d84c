#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "profile/csv.hpp"
#include "profile/report/report.hpp"
#include "profile/sweep.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

constexpr std::size_t kMaxListBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxColumns = 256;

/// Titles may stand above the headings.
constexpr std::size_t kMaxTitles = 32;

std::string lower_case(std::string text) {
  for (char& character : text) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return text;
}

/// People head their columns "M" and "Batch count".
const Argument* find_heading(const std::vector<Argument>& arguments, const std::string& heading) {
  if (const Argument* exact = find_argument(arguments, heading)) return exact;
  std::string plain = lower_case(heading);
  std::ranges::replace(plain, ' ', '_');
  const auto found =
      std::ranges::find_if(arguments, [&](const Argument& one) { return same_flag(lower_case(one.name), plain); });
  return found != arguments.end() ? &*found : nullptr;
}

struct List {
  char separator = ',';
  std::vector<CsvRecord> records;  ///< From the headings on.
};

/// The headings are the line, and the separator is the one, by which the most cells name arguments.
List list_in(std::string_view text, const std::string& path, const std::vector<Argument>& arguments) {
  const auto names_argument = [&](const std::string& cell) { return find_heading(arguments, cell) != nullptr; };
  List best;
  std::ptrdiff_t most = 0;
  std::exception_ptr failure;
  for (const char separator : {',', ';', '\t', '|'}) {
    if (separator != ',' && text.find(separator) == std::string_view::npos) continue;
    std::vector<CsvRecord> records;
    try {
      records = parse_csv(text, separator, path);
    } catch (const CallError&) {
      // With the wrong separator, the end of a quoted cell can look like the start of one.
      failure = std::current_exception();
    }
    for (auto line = records.begin(); line != records.begin() + std::min(records.size(), kMaxTitles); ++line) {
      const std::ptrdiff_t named = std::ranges::count_if(line->cells, names_argument);
      if (named > most) std::tie(most, best) = std::pair(named, List{separator, {line, records.end()}});
    }
  }
  if (most == 0 && failure) std::rethrow_exception(failure);
  if (most == 0) refuse("{}: no heading names an argument, as m,n,k would; --help lists them", path);
  return best;
}

/// The argument that a column gives, or nothing for a column of results.
std::optional<Argument> argument_for(const std::string& heading, std::vector<Argument>& arguments) {
  if (const Argument* exact = find_argument(arguments, heading)) return *exact;
  if (heading.empty() ||
      std::ranges::count(kLeadingColumns, heading) + std::ranges::count(kTrailingColumns, heading) > 0) {
    return std::nullopt;
  }
  if (const Argument* loose = find_heading(arguments, heading)) return *loose;
  warn(fmt::format("the column '{}' names no argument, so it only labels the rows", heading));
  return arguments.emplace_back(Argument{heading, Argument::Kind::Text});
}

std::vector<std::optional<Argument>> columns_of(const CsvRecord& headings, const std::string& path,
                                                std::vector<Argument>& arguments) {
  if (headings.cells.size() > kMaxColumns) refuse("{} has more than {} columns", path, kMaxColumns);
  std::vector<std::optional<Argument>> columns;
  std::set<std::string> names;
  for (const std::string& heading : headings.cells) {
    const std::optional<Argument>& column = columns.emplace_back(argument_for(heading, arguments));
    if (column && !names.insert(column->name).second)
      refuse("{}:{}: two columns give '{}'", path, headings.line, column->name);
  }
  return columns;
}

/// A file with commas between its cells has decimal points. Any other may have either mark, so the cell must tell.
std::string number_in(const std::string& cell, const Argument& argument, char separator) {
  const bool is_integer = argument.kind == Argument::Kind::Integer;
  std::set<std::string> readings;
  for (const char mark : std::string_view(separator == ',' ? "." : ".,")) {
    const std::optional<std::string> number = plain_number(cell, mark);
    const double value = number ? *parse_number<double>(*number) : NAN;
    if (number && !is_integer) readings.insert(*number);
    if (is_integer && value == std::trunc(value) && std::abs(value) <= 0x1p53)
      readings.insert(fmt::format("{:.0f}", value));
  }
  if (readings.empty()) reject(argument.name, fmt::format("'{}' is no {}", cell, is_integer ? "integer" : "number"));
  if (readings.size() > 1) {
    reject(argument.name,
           fmt::format("'{}' may be {}; save it with no marks between thousands, or other than three decimals", cell,
                       join(readings, std::identity(), " or ")));
  }
  return *readings.begin();
}

Problem problem_of(const CsvRecord& record, const std::vector<std::optional<Argument>>& columns, char separator) {
  Problem problem;
  for (std::size_t column = 0; column < record.cells.size(); ++column) {
    std::string cell = record.cells[column];
    if (cell.empty()) continue;
    if (column >= columns.size()) throw UsageError(fmt::format("'{}' is under no heading", cell));
    const std::optional<Argument>& argument = columns[column];
    if (!argument || argument->is_inert) continue;
    using Kind = Argument::Kind;
    const bool is_number =
        argument->kind == Kind::Any && (plain_number(cell, '.') || (separator != ',' && plain_number(cell, ',')));
    if (argument->kind == Kind::Integer || argument->kind == Kind::Real || is_number)
      cell = number_in(cell, *argument, separator);
    if (argument->kind == Kind::Tensor || argument->kind == Kind::Choice) cell = lower_case(cell);
    problem.set(argument->name, checked_value(*argument, cell));
  }
  return problem;
}

}  // namespace

std::vector<Problem> read_problem_list(const std::string& path, std::vector<Argument>& arguments) {
  const std::optional<std::string> text = read_file(path, kMaxListBytes);
  if (!text) refuse("cannot read {}: {}", path, last_system_error());
  const List csv = list_in(*text, path, arguments);
  if (csv.records.size() < 2) refuse("{} has no problem: it needs rows below its headings", path);
  if (csv.records.size() > kMaxProblems + 1) refuse("{} has more than {} problems", path, kMaxProblems);

  const std::vector<std::string>& headings = csv.records.front().cells;
  const std::vector<std::optional<Argument>> columns = columns_of(csv.records.front(), path, arguments);

  // An earlier report is a list too, in which each problem has one row of ours.
  const std::size_t provider = std::ranges::find(headings, "Provider") - headings.begin();
  std::vector<Problem> problems;
  for (const CsvRecord& record : std::span(csv.records).subspan(1)) {
    const std::string by = provider < record.cells.size() ? lower_case(record.cells[provider]) : "";
    if (by == kCublas || by == kBlas || record.cells == headings) continue;
    try {
      problems.push_back(problem_of(record, columns, csv.separator));
    } catch (const UsageError& error) {
      refuse("{}:{}: {}", path, record.line, error.what());
    }
  }
  if (problems.empty()) refuse("{} has only rows of other providers", path);
  return problems;
}

}  // namespace tw::profile
