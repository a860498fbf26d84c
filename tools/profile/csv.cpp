#include "profile/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <memory>

#include "support/report.hpp"

namespace tw::profile {
namespace {

bool looks_like_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(' ');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(cell[first]) != std::string_view::npos &&
         !parse_number<double>(cell);
}

std::string escaped(const std::string& cell) {
  std::string text = looks_like_formula(cell) ? '\'' + cell : cell;
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

/// What libcsv's callbacks build.
struct Reading {
  std::vector<CsvRecord> records;
  CsvRecord record{.line = 1};

  static void end_cell(void* data, std::size_t size, void* reading) {
    std::string text(size > 0 ? static_cast<const char*>(data) : "", size);
    if (text.starts_with('\'') && looks_like_formula(text.substr(1))) text.erase(0, 1);
    static_cast<Reading*>(reading)->record.cells.push_back(std::move(text));
  }

  static void end_record(int /*ending*/, void* reading) {
    auto& [records, record] = *static_cast<Reading*>(reading);
    if (!std::ranges::all_of(record.cells, &std::string::empty)) records.push_back(std::move(record));
    record = {};
  }
};

}  // namespace

std::vector<CsvRecord> parse_csv(std::string_view text, char separator, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) refuse("{} is not text in UTF-8; save it as \"CSV UTF-8\"", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> freed(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, 1 << 16);
  Reading reading;
  // A line at a time, so that each record knows where it starts.
  for (int line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1);
    const std::size_t size = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
    if (reading.record.line == 0) reading.record.line = line;
    if (csv_parse(&parser, text.data(), size, Reading::end_cell, Reading::end_record, &reading) != size)
      throw std::bad_alloc();
    text.remove_prefix(size);
  }
  csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser, Reading::end_cell, Reading::end_record, &reading) != 0) {
    refuse("{}:{}: a quote is never closed", path, reading.record.line);
  }
  return std::move(reading.records);
}

std::optional<std::string> plain_number(std::string cell, char decimal_mark) {
  for (const std::string_view space : {"\u00A0", "\u202F", " ", "'"}) {
    for (std::size_t at = 0; (at = cell.find(space, at)) != std::string::npos;) cell.replace(at, space.size(), "_");
  }
  std::ranges::replace(cell, decimal_mark == '.' ? ',' : '.', '_');
  std::ranges::replace(cell, decimal_mark, '.');
  const std::vector<std::string_view> groups = split(std::string_view(cell).substr(0, cell.find('.')), '_');
  const auto has_three_digits = [](std::string_view group) { return group.size() == 3; };
  const int lead = parse_number<int>(groups.front()).value_or(0);
  if (groups.size() > 1 &&
      (lead == 0 || std::abs(lead) > 999 || !std::all_of(groups.begin() + 1, groups.end(), has_three_digits)))
    return std::nullopt;
  if (cell.find('_', cell.find('.')) != std::string::npos) return std::nullopt;
  std::erase(cell, '_');
  return parse_number<double>(cell) ? std::optional(cell) : std::nullopt;
}

std::string csv_line(const std::vector<std::string>& cells) { return join(cells, escaped, ",") + '\n'; }

}  // namespace tw::profile
