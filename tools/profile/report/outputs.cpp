#include "profile/report/outputs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "invocation.hpp"
#include "profile/report/plots.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

/// "x" and "x.csv" both give "x.gemm.csv".
std::string path_for(std::string name, const Report& report, std::string_view ending) {
  if (name.ends_with(ending)) name.resize(name.size() - ending.size());
  return fmt::format("{}.{}{}", name, report.operation, ending);
}

}  // namespace

OutputFile::OutputFile(std::string path, bool appends)
    : path_(std::move(path)),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (appends ? O_APPEND : O_TRUNC), 0666)) {
  if (!file_) fail();
}

void OutputFile::write(std::string_view text) const {
  if (!write_all(file_, text)) fail();
}

void OutputFile::write_before(std::string_view text, std::string_view end) const {
  // A pipe cannot take anything back, so it gets only the last end.
  const bool can_seek = lseek(file_.get(), 0, SEEK_CUR) >= 0;
  write(can_seek ? std::string(text).append(end) : text);
  if (can_seek) lseek(file_.get(), -static_cast<off_t>(end.size()), SEEK_CUR);
}

void OutputFile::fail() const { refuse("cannot write {}: {}", path_, last_system_error()); }

Outputs::Outputs(const Report& report, const OutputOptions& options, std::span<const Row> preview)
    : report_(report), options_(options), table_(report, preview.empty() ? report.rows : preview) {
  if (!options.csv.empty()) open_csv();
  if (!options.json.empty()) json_.emplace(options.json, false).write_before(json_start(report), json_end(report));
  if (!options.junit.empty()) junit_.emplace(path_for(options.junit, report, ".junit.xml"), false);
  if (!options.html.empty()) html_.emplace(options.html, false);
  if (!options.chart.empty()) chart_.emplace(options.chart, false);
  if (options.verbose)
    tool::print(fmt::format("{} on {}{}\n\n{}", printable(report.title()), report.device, printable(report.against()),
                            table_.heading()));
}

void Outputs::open_csv() {
  const std::string path = path_for(options_.csv, report_, ".csv");
  const std::string heading = csv_heading(report_);
  const std::string before = options_.append ? read_file(path).value_or("") : "";
  const std::string_view text = std::string_view(before).substr(before.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  const std::string_view headings(heading.data(), heading.size() - 1);
  const bool is_alike = text.starts_with(headings) && trimmed(text.substr(headings.size(), 1)).empty();
  if (!text.empty() && !is_alike)
    refuse("cannot append to {}: it has other columns; are the tags, and the version of this tool, the same?", path);
  csv_.emplace(path, options_.append).write(text.empty() ? heading : (text.ends_with('\n') ? "" : "\n"));
}

void Outputs::add(std::span<const Row> rows) {
  for (const Row& row : rows) {
    if (csv_) csv_->write(csv_row(report_, row));
    if (json_) json_->write_before((std::exchange(has_rows_, true) ? "," : "") + json_row(row), json_end(report_));
  }
  if (options_.verbose && !is_sorted()) tool::print(table_.line(rows));
  for (const Row& row : rows) {
    if (row.note.empty() || (&row != &rows.front() && row.note == rows.front().note)) continue;
    // A message about source has several lines, and begins one, where editors look for its place.
    fmt::print(stderr, "problem {}, {}: {}:{}{}\n", row.problem, row.provider, row.disposition,
               row.note.find('\n') != std::string::npos ? '\n' : ' ', row.note);
  }
}

void Outputs::finish() {
  if (json_) json_->write(json_end(report_));
  if (junit_) junit_->write(junit_of(report_));
  if (html_) html_->write(html_of(report_));
  if (chart_) chart_->write(svg_of(speed_chart(report_)));
  if (!options_.verbose) return;
  if (is_sorted()) {
    std::vector<std::span<const Row>> problems = report_.by_problem();
    std::ranges::stable_sort(problems, {}, [&](std::span<const Row> rows) {
      return options_.sort_by_speed ? rows[0].per_second(rows[0].flops) : rows[0].flops / std::max(rows[0].bytes, 1.0);
    });
    for (const std::span<const Row> rows : problems) tool::print(table_.line(rows));
  }
  tool::print(fmt::format("\n{}\n", report_.summary()));
}

}  // namespace tw::profile
