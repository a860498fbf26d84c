// A report as text for other programs.
#pragma once

#include "profile/report/report.hpp"

namespace tw::profile {

std::string csv_heading(const Report& report);
std::string csv_row(const Report& report, const Row& row);

/// A file is the start, the rows with commas between them, and the end.
std::string json_start(const Report& report);
std::string json_row(const Row& row);
std::string json_end(const Report& report);
Report read_json(const std::string& path);

std::string junit_of(const Report& report);
/// One page that needs no other file, and runs no script.
std::string html_of(const Report& report);

}  // namespace tw::profile
