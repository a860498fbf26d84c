#pragma once

#include <map>

#include "profile/csv.hpp"
#include "tool/fixture.hpp"

namespace tw::tool {

class Profiler : public Tool {
 protected:
  using Row = std::map<std::string, std::string>;

  /// On the interpreter, unless `words` names a device.
  Outcome profile(const std::string& words) const {
    return shell("rm -f out.*.csv; OMP_NUM_THREADS=1 build/tilewright profile --device=interp --output=out " + words);
  }

  static std::vector<Row> rows_in(const std::string& text) {
    const std::vector<profile::CsvRecord> records = profile::parse_csv(text, ',', "out");
    std::vector<Row> rows;
    for (std::size_t line = 1; line < records.size(); ++line) {
      EXPECT_EQ(records[line].cells.size(), records[0].cells.size());
      Row& row = rows.emplace_back();
      for (std::size_t i = 0; i < records[0].cells.size(); ++i) row[records[0].cells[i]] = records[line].cells.at(i);
    }
    return rows;
  }

  /// Expects that status.
  std::vector<Row> rows_of(const std::string& words, int status = 0) const {
    const Outcome outcome = profile(words);
    EXPECT_EQ(outcome.status, status) << words << '\n' << outcome.err;
    return rows_in(shell("cat out.*.csv").out);
  }

  /// Of each row, those cells with spaces between them.
  static std::vector<std::string> cells(const std::vector<Row>& rows, const std::vector<std::string>& columns) {
    std::vector<std::string> texts;
    for (const Row& row : rows) {
      std::string& text = texts.emplace_back();
      for (const std::string& column : columns) text += (column == columns[0] ? "" : " ") + row.at(column);
    }
    return texts;
  }
};

}  // namespace tw::tool
