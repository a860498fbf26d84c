#include <algorithm>

#include "profile/report/formats.hpp"
#include "profile/report/markup.hpp"
#include "support/report.hpp"

namespace tw::profile {

std::string junit_of(const Report& report) {
  std::string cases;
  for (const Row& row : report.rows) {
    const auto setting = [&](const std::string& name) { return name + '=' + row.arguments.text(name); };
    cases += fmt::format(R"(  <testcase classname="{}" name="{}" time="{:.9f}">)", escaped(row.name),
                         escaped(report.title() + ' ' + join(report.shown_columns, setting, " ")), row.seconds);
    if (row.disposition != kPassed) {
      cases += fmt::format(R"(<{} message="{}: {}"/>)", row.is_wrong() ? "failure" : "skipped",
                           escaped(row.disposition), escaped(row.note));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"{}\" tests=\"{}\" "
      "failures=\"{}\">\n{}</testsuite>\n",
      escaped(report.operation), report.rows.size(), std::ranges::count_if(report.rows, &Row::is_wrong), cases);
}

}  // namespace tw::profile
