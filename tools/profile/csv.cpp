#include "profile/csv.hpp"

#include <algorithm>

#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::profile {
namespace {

bool looks_like_formula(std::string_view cell) {
  const std::size_t first = cell.find_first_not_of(' ');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(cell[first]) != std::string_view::npos &&
         !runtime::parse_number<double>(cell);
}

std::string escaped(const std::string& cell) {
  std::string text = looks_like_formula(cell) ? '\'' + cell : cell;
  if (text.find_first_of(",;\t\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

class Reader {
 public:
  Reader(std::string_view text, char separator, const std::string& path)
      : rest_(text), separator_(separator), path_(path) {}

  bool is_done() const { return rest_.empty(); }

  CsvRecord record() {
    CsvRecord record{line_++, {cell()}};
    while (take(separator_)) record.cells.push_back(cell());
    take('\r');
    take('\n');
    return record;
  }

 private:
  bool take(char wanted) {
    const bool is_there = rest_.starts_with(wanted);
    rest_.remove_prefix(is_there ? 1 : 0);
    return is_there;
  }

  std::string_view take_until(std::string_view stops) {
    const std::string_view taken = rest_.substr(0, rest_.find_first_of(stops));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string cell() {
    while (take(' ')) continue;
    std::string text;
    for (bool is_first = true; take('"'); is_first = false) {
      text += is_first ? "" : "\"";
      text += take_until("\"");
      if (!take('"')) runtime::refuse("{}:{}: a quote is never closed", path_, line_ - 1);
    }
    line_ += static_cast<int>(std::ranges::count(text, '\n'));
    text += runtime::trimmed(take_until(std::string{separator_, '\r', '\n'}));
    return text.starts_with('\'') && looks_like_formula(text.substr(1)) ? text.substr(1) : text;
  }

  std::string_view rest_;
  char separator_;
  const std::string& path_;
  int line_ = 1;
};

}  // namespace

std::vector<CsvRecord> parse_csv(std::string_view text, char separator, const std::string& path) {
  if (text.find('\0') != std::string_view::npos)
    runtime::refuse("{} is not text in UTF-8; save it as \"CSV UTF-8\"", path);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<CsvRecord> records;
  for (Reader reader(text, separator, path); !reader.is_done();) {
    CsvRecord record = reader.record();
    if (!std::ranges::all_of(record.cells, &std::string::empty)) records.push_back(std::move(record));
  }
  return records;
}

std::optional<std::string> plain_number(std::string cell, char decimal_mark) {
  for (const std::string_view space : {"\u00A0", "\u202F", " ", "'"}) {
    for (std::size_t at = 0; (at = cell.find(space, at)) != std::string::npos;) cell.replace(at, space.size(), "_");
  }
  std::ranges::replace(cell, decimal_mark == '.' ? ',' : '.', '_');
  std::ranges::replace(cell, decimal_mark, '.');
  const std::vector<std::string_view> groups = runtime::split(std::string_view(cell).substr(0, cell.find('.')), '_');
  const auto has_three_digits = [](std::string_view group) { return group.size() == 3; };
  const int lead = runtime::parse_number<int>(groups.front()).value_or(0);
  if (groups.size() > 1 &&
      (lead == 0 || std::abs(lead) > 999 || !std::all_of(groups.begin() + 1, groups.end(), has_three_digits)))
    return std::nullopt;
  if (cell.find('_', cell.find('.')) != std::string::npos) return std::nullopt;
  std::erase(cell, '_');
  return runtime::parse_number<double>(cell) ? std::optional(cell) : std::nullopt;
}

std::string csv_line(const std::vector<std::string>& cells) { return runtime::join(cells, escaped, ",") + '\n'; }

}  // namespace tw::profile
