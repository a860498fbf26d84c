#pragma once

#include "profile/options.hpp"
#include "profile/report/formats.hpp"
#include "profile/report/table.hpp"
#include "support/files.hpp"

namespace tw::profile {

/// A file that is opened before the sweep, so that a wrong path costs no time.
class OutputFile {
 public:
  OutputFile(std::string path, bool appends);

  void write(std::string_view text) const;
  /// Writes `text` and then `end`, which the next call overwrites.
  void write_before(std::string_view text, std::string_view end) const;

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  Descriptor file_;
};

/// Standard output, and the files that were asked for. The CSV and the JSON are complete after every problem.
class Outputs {
 public:
  /// `report` outlives it, and grows. `preview` is for the Table; with none it takes the report's rows.
  Outputs(const Report& report, const OutputOptions& options, std::span<const Row> preview);

  /// The rows of one problem.
  void add(std::span<const Row> rows);
  void finish();

 private:
  void open_csv();
  bool is_sorted() const { return options_.sort_by_speed || options_.sort_by_intensity; }

  const Report& report_;
  const OutputOptions& options_;
  Table table_;
  std::optional<OutputFile> csv_;
  std::optional<OutputFile> json_;
  std::optional<OutputFile> junit_;
  std::optional<OutputFile> html_;
  std::optional<OutputFile> chart_;
  bool has_rows_ = false;
};

}  // namespace tw::profile
