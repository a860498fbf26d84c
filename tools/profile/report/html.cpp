#include <algorithm>

#include "profile/report/formats.hpp"
#include "profile/report/markup.hpp"
#include "profile/report/plots.hpp"
#include "profile/report/table.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

constexpr const char* kHead = R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root{color-scheme:light dark;--paper:#fff;--ink:#1f2328;--faint:#656d76;--rule:#e4e7eb;--bad:#cf222e}
@media(prefers-color-scheme:dark){:root{--paper:#0d1117;--ink:#e6edf3;--faint:#9198a1;--rule:#262c36;--bad:#ff7b72}}
body{max-width:1060px;margin:2rem auto;padding:0 1rem;background:var(--paper);color:var(--ink);font:15px/1.5 system-ui,sans-serif}
h1{font-size:1.5rem;margin-bottom:0}h2{font-size:1.15rem;margin-top:2rem}
dl{display:grid;grid-template-columns:max-content 1fr;gap:.2rem 1.2rem}dt,.small{color:var(--faint)}dd{margin:0;overflow-wrap:anywhere}
svg{display:block;width:100%;height:auto;margin:1.5rem 0}.scroll{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-size:13px;font-variant-numeric:tabular-nums}
th,td{padding:.25rem .6rem;border-bottom:1px solid var(--rule);text-align:left}
.number{text-align:right;white-space:nowrap}.bad{color:var(--bad)}.note{white-space:pre-wrap;color:var(--faint)}.small{font-size:13px}
</style>
)";

std::string facts_of(const Report& report) {
  Assignments facts = {{"Device", report.device}};
  if (!report.peer.empty()) facts.emplace_back("Peer", report.library_of(report.peer));
  const auto [unit, unit_name] = flops_unit_of(report);
  if (const double bandwidth = report.roofs.bytes_per_second.value_or(0); bandwidth > 0) {
    std::string& limits = facts.emplace_back("Measured limits", figure(bandwidth / 1e9) + " GB/s").second;
    for (const auto& [type, flops] : report.roofs.flops_per_second)
      limits += fmt::format("; {} {} in {}", figure(flops / unit), unit_name, type);
  }
  facts.insert(facts.end(), report.tags.begin(), report.tags.end());
  std::string html = "<dl>\n";
  for (const auto& [name, text] : facts) html += fmt::format("<dt>{}</dt><dd>{}</dd>\n", escaped(name), escaped(text));
  return html + fmt::format("<dt>Command</dt><dd><code>{}</code></dd>\n</dl>\n", escaped(report.command));
}

std::string table_of(const Report& report) {
  const Table table(report, report.rows);
  const std::vector<Table::Column>& columns = table.columns();
  const auto cell = [&](const char* tag, std::size_t index, const std::string& text) {
    return fmt::format("<{0}{1}>{2}</{0}>", tag, columns[index].is_numeric ? " class=\"number\"" : "", escaped(text));
  };
  std::string html = "<div class=\"scroll\"><table>\n<tr>";
  for (std::size_t index = 0; index < columns.size(); ++index) html += cell("th", index, columns[index].heading);
  html += "</tr>\n";
  for (const std::span<const Row> rows : report.by_problem()) {
    html += rows.front().is_wrong() ? "<tr class=\"bad\">" : "<tr>";
    const std::vector<std::string> cells = table.cells(rows);
    for (std::size_t index = 0; index < cells.size(); ++index) html += cell("td", index, cells[index]);
    html += "</tr>\n";
    for (const Row& row : rows) {
      if (row.note.empty()) continue;
      html += fmt::format("<tr><td class=\"note\" colspan=\"{}\">{}: {}</td></tr>\n", cells.size(),
                          escaped(title_of(row.provider)), escaped(row.note));
    }
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string html_of(const Report& report) {
  const bool has_faults = std::ranges::any_of(report.rows, &Row::is_wrong);
  std::string html =
      kHead + fmt::format("<title>{0}</title>\n<h1>{0}</h1>\n<p{1}>{2}</p>\n", escaped("Profile of " + report.title()),
                          has_faults ? " class=\"bad\"" : "", escaped(report.summary()));
  html += facts_of(report);
  for (const Chart& chart : {speed_chart(report), ratio_chart(report), roofline_chart(report)}) {
    if (!chart.series.empty()) html += svg_of(chart);
  }
  return html + "<h2>All rows</h2>\n" + table_of(report) +
         "<p class=\"small\">A time is the median of bursts. Roofline is the least time that the measured limits "
         "allow, over "
         "the row's. Ratio is the other provider's time over ours, taken in turns.</p>\n</html>\n";
}

}  // namespace tw::profile
