#pragma once

#include "profile/report/report.hpp"

namespace tw::profile {

/// A line for each problem, for people. As text it is aligned, and is also Markdown.
class Table {
 public:
  struct Column {
    std::string heading;
    bool is_numeric = false;
    std::size_t width = 0;
  };

  /// The rows of `preview` tell which columns are needed, and how wide.
  Table(const Report& report, std::span<const Row> preview);

  const std::vector<Column>& columns() const { return columns_; }
  /// `rows` are those of one problem.
  std::vector<std::string> cells(std::span<const Row> rows) const;

  std::string heading() const;
  std::string line(std::span<const Row> rows) const { return line_of(cells(rows)); }

 private:
  std::string line_of(const std::vector<std::string>& cells) const;

  const Report& report_;
  bool has_labels_ = false;
  bool has_flops_ = false;
  double flops_unit_;
  std::vector<Column> columns_;
};

/// On one line, with nothing that a terminal would obey or that would end a cell.
std::string printable(std::string_view text);

/// The unit in which the report's speeds are given, in flops each second, and its name.
std::pair<double, std::string> flops_unit_of(const Report& report);

}  // namespace tw::profile
