#include <fmt/core.h>

#include <cmath>

#include "profile/csv.hpp"
#include "profile/report/formats.hpp"

namespace tw::profile {
namespace {

std::string whole(double value) { return fmt::format("{:.0f}", std::floor(value)); }
std::string measured(double value) { return value > 0 ? fmt::format("{:.6g}", value) : ""; }

}  // namespace

std::string csv_heading(const Report& report) {
  std::vector<std::string> cells;
  for (const auto& tag : report.tags) cells.push_back(tag.first);
  cells.insert(cells.end(), kLeadingColumns.begin(), kLeadingColumns.end());
  cells.insert(cells.end(), report.columns.begin(), report.columns.end());
  cells.insert(cells.end(), kTrailingColumns.begin(), kTrailingColumns.end());
  return csv_line(cells);
}

std::string csv_row(const Report& report, const Row& row) {
  std::vector<std::string> cells;
  for (const auto& tag : report.tags) cells.push_back(tag.second);
  cells.insert(cells.end(),
               {std::to_string(row.problem), row.provider, report.operation, row.name, row.disposition, row.status});
  for (const std::string& name : report.columns) cells.push_back(row.arguments.text(name));
  // As in cutlass_profiler, the time is in milliseconds, and "GB/s" counts 2^30 bytes.
  cells.insert(cells.end(), {whole(row.bytes), whole(row.flops), whole(row.bytes > 0 ? row.flops / row.bytes : 0),
                             measured(row.seconds * 1e3), measured(row.per_second(row.bytes) / 0x1p30),
                             row.seconds > 0 && row.flops == 0 ? "0" : measured(row.per_second(row.flops) / 1e9),
                             measured(row.ratio), measured(row.roofline), row.note.substr(0, row.note.find('\n'))});
  return csv_line(cells);
}

}  // namespace tw::profile
