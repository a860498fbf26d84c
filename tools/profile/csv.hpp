// CSV as spreadsheets write and read it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tw::profile {

struct CsvRecord {
  int line = 0;
  std::vector<std::string> cells;
};

/// The records that are not empty. It takes a BOM, any line ending, and quotes. `path` is for messages.
std::vector<CsvRecord> parse_csv(std::string_view text, char separator, const std::string& path);

/// "4096.5" for a cell such as "4,096.5" or "4 096,5". Nothing if it is no number with that mark.
std::optional<std::string> plain_number(std::string cell, char decimal_mark);

/// A cell that a spreadsheet would run as a formula gets an apostrophe in front, which `parse_csv` drops again.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace tw::profile
