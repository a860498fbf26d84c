// CSV as spreadsheets write and read it.
#pragma once

#include <string>
#include <vector>

namespace tw::profile {

struct CsvRecord {
  int line = 0;
  std::vector<std::string> cells;
};

struct Csv {
  char separator = ',';
  std::vector<CsvRecord> records;  ///< Without the empty ones.
};

/// Takes a BOM, any line ending, quotes, and commas, semicolons or tabs. `path` is for messages.
Csv parse_csv(std::string_view text, const std::string& path);

/// A cell that a spreadsheet would run as a formula gets an apostrophe in front, which `parse_csv` drops again.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace tw::profile
