#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/csv.hpp"
#include "profile/report/formats.hpp"

namespace tw::profile {
namespace {

std::string whole(double value) { return fmt::format("{:.0f}", std::floor(value)); }
std::string measured(double value) { return value > 0 ? fmt::format("{:.6g}", value) : ""; }

/// The arguments that stand before the figures, and those after. `max_cc` is cutlass_profiler's last, and ours must
/// not move the figures from where it has them. A convolution has ours first, and its flags from `conv_kind` on after.
std::array<std::span<const std::string>, 2> argument_columns(const Report& report) {
  const auto last = std::ranges::find(report.columns, "max_cc");
  const auto end = last == report.columns.end() ? std::ranges::find(report.columns, "conv_kind") : last + 1;
  return {std::span(report.columns.begin(), end), std::span(end, report.columns.end())};
}

}  // namespace

std::string csv_heading(const Report& report) {
  std::vector<std::string> cells;
  for (const auto& tag : report.tags) cells.push_back(tag.first);
  cells.insert(cells.end(), kLeadingColumns.begin(), kLeadingColumns.end());
  const auto [before, after] = argument_columns(report);
  cells.insert(cells.end(), before.begin(), before.end());
  cells.insert(cells.end(), kTrailingColumns.begin(), kTrailingColumns.end());
  cells.insert(cells.end(), after.begin(), after.end());
  return csv_line(cells);
}

std::string csv_row(const Report& report, const Row& row) {
  std::vector<std::string> cells;
  for (const auto& tag : report.tags) cells.push_back(tag.second);
  cells.insert(cells.end(),
               {std::to_string(row.problem), row.provider, report.operation, row.name, row.disposition, row.status});
  const auto [before, after] = argument_columns(report);
  for (const std::string& name : before) cells.push_back(row.arguments.text(name));
  // As in cutlass_profiler, the time is in milliseconds, and "GB/s" counts 2^30 bytes.
  cells.insert(cells.end(), {whole(row.bytes), whole(row.flops), whole(row.bytes > 0 ? row.flops / row.bytes : 0),
                             measured(row.seconds * 1e3), measured(row.per_second(row.bytes) / 0x1p30),
                             row.seconds > 0 && row.flops == 0 ? "0" : measured(row.per_second(row.flops) / 1e9),
                             measured(row.ratio), measured(row.roofline), row.note.substr(0, row.note.find('\n')),
                             report.library_of(row.provider)});
  for (const std::string& name : after) cells.push_back(row.arguments.text(name));
  return csv_line(cells);
}

}  // namespace tw::profile
