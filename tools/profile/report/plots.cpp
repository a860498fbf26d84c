#include "profile/report/plots.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "profile/report/table.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Names = std::vector<std::string>;
using Style = Series::Style;

std::string settings_of(const Row& row, const Names& columns) {
  return join(
      columns, [&](const std::string& name) { return name + '=' + row.arguments.text(name); }, " ");
}

std::optional<double> number_of(const Row& row, const std::string& column) {
  return parse_number<double>(row.arguments.text(column));
}

/// Finds how the timed rows line up: along one argument, in a few groups, or else only by their amount of work.
class Layout {
 public:
  explicit Layout(const Report& report) : report_(report) {
    for (const Row& row : report.rows) {
      if (row.seconds > 0 && row.provider == kOurs) ours_.push_back(&row);
    }
    std::ranges::copy_if(report.shown_columns, std::back_inserter(varying_),
                         [&](const std::string& column) { return distinct({column}) > 1; });
    counts_flops_ =
        std::ranges::any_of(ours_, [](const Row* row) { return row->flops > 4 * row->bytes || !row->peak.empty(); });
    for (const std::string& column : varying_) {
      if (is_numeric(column) && (x_.empty() || distinct({column}) > distinct({x_}))) x_ = column;
    }
    std::ranges::copy_if(varying_, std::back_inserter(grouping_),
                         [&](const std::string& column) { return !follows_x(column); });
    if (distinct(grouping_) > kColors || distinct(grouping_) == ours_.size()) {
      x_.clear();
      std::erase_if(grouping_, [&](const std::string& column) { return is_numeric(column); });
      if (distinct(grouping_) > kColors) grouping_.clear();
    }
  }

  bool counts_flops() const { return counts_flops_; }
  double work_of(const Row& row) const { return counts_flops_ ? row.flops : row.bytes; }
  double x_of(const Row& row) const { return x_.empty() ? work_of(row) : number_of(row, x_).value_or(0); }
  Style style() const { return x_.empty() ? Style::Dots : Style::Line; }

  Axis x_axis() const {
    if (x_.empty()) return {counts_flops_ ? "Floating-point operations" : "Bytes", true};
    Names alike;
    std::ranges::copy_if(varying_, std::back_inserter(alike), [&](const std::string& column) {
      return std::ranges::all_of(
          ours_, [&](const Row* row) { return row->arguments.text(column) == row->arguments.text(x_); });
    });
    std::set<double> values;
    for (const Row* row : ours_) values.insert(x_of(*row));
    // Sizes that double would crowd at the left.
    const double middle = *std::next(values.begin(), std::ssize(values) / 2);
    return {join(alike, std::identity(), " = "), *values.begin() > 0 && middle < *values.rbegin() / 4};
  }

  /// A series for each group and provider, of the points that `place` gives. It leaves out those whose y is 0.
  std::vector<Series> series(Style style, const std::function<Point(const Row&)>& place) const {
    Names groups;
    std::vector<Series> all;
    for (const std::span<const Row> rows : report_.by_problem()) {
      // A peer's row lacks what our planner chose.
      const std::string group = settings_of(rows.front(), grouping_);
      for (const Row& row : rows) {
        Point point = row.seconds > 0 && rows.front().seconds > 0 && work_of(row) > 0 ? place(row) : Point();
        if (!(point.y > 0)) continue;
        if (std::ranges::count(groups, group) == 0) groups.push_back(group);
        const std::string name = title_of(row.provider) + (group.empty() ? "" : ", " + group);
        const bool is_peer = row.provider != kOurs;
        const int color = group.empty() ? static_cast<int>(is_peer)
                                        : static_cast<int>(std::ranges::find(groups, group) - groups.begin());
        if (std::ranges::count(all, name, &Series::name) == 0)
          all.push_back({name, style, color, is_peer && !group.empty()});
        point.tip =
            fmt::format("{} {}: {}", title_of(row.provider), settings_of(rows.front(), varying_), figure(point.y));
        std::ranges::find(all, name, &Series::name)->points.push_back(std::move(point));
      }
    }
    for (Series& one : all) std::ranges::stable_sort(one.points, {}, &Point::x);
    return all;
  }

 private:
  std::size_t distinct(const Names& columns) const {
    std::set<std::string> seen;
    for (const Row* row : ours_) seen.insert(settings_of(*row, columns));
    return seen.size();
  }

  bool is_numeric(const std::string& column) const {
    const auto is_size = [&](const Row* row) { return std::abs(number_of(*row, column).value_or(INFINITY)) < 1e15; };
    return std::ranges::all_of(ours_, is_size);
  }

  /// Whether x decides it, and a number only grows with x.
  bool follows_x(const std::string& column) const {
    if (x_.empty() || distinct({x_, column}) > distinct({x_})) return false;
    if (!is_numeric(column)) return true;
    std::map<double, double> by_x;
    for (const Row* row : ours_) by_x[x_of(*row)] = *number_of(*row, column);
    return std::ranges::is_sorted(by_x, {}, [](const auto& pair) { return pair.second; });
  }

  const Report& report_;
  std::vector<const Row*> ours_;
  Names varying_;
  Names grouping_;
  std::string x_;
  bool counts_flops_ = false;
};

std::string hardware_of(const Report& report) {
  return report.device.starts_with("cuda") ? report.device.substr(report.device.find(' ') + 1) : report.device;
}

std::pair<double, double> x_range(const std::vector<Series>& all) {
  std::vector<double> ends;
  for (const Series& series : all) ends.insert(ends.end(), {series.points.front().x, series.points.back().x});
  const auto [least, most] = std::ranges::minmax(ends);
  return {least, most};
}

}  // namespace

Chart speed_chart(const Report& report) {
  const Layout layout(report);
  const auto [unit, unit_name] =
      layout.counts_flops() ? flops_unit_of(report) : std::pair<double, std::string>(1e9, "GB/s");
  const auto place = [&, unit = unit](const Row& row) {
    return Point{layout.x_of(row), row.per_second(layout.work_of(row)) / unit};
  };
  Chart chart{"Speed of " + report.title(),
              hardware_of(report) + report.against(),
              layout.x_axis(),
              {unit_name},
              layout.series(layout.style(), place)};
  const double bandwidth = report.roofs.bytes_per_second.value_or(0) / unit;
  if (layout.counts_flops() || bandwidth <= 0 || chart.series.empty()) return chart;
  const auto [least, most] = x_range(chart.series);
  chart.series.push_back(
      {.name = "a large copy", .style = Style::Guide, .points = {{least, bandwidth}, {most, bandwidth}}});
  return chart;
}

Chart ratio_chart(const Report& report) {
  const Layout layout(report);
  Chart chart{"Against " + report.library_of(report.peer),
              "Above 1, Tilewright is faster",
              layout.x_axis(),
              {title_of(report.peer) + "'s time over ours"},
              layout.series(layout.style(), [&](const Row& row) {
                return Point{layout.x_of(row), row.ratio};
              })};
  if (chart.series.empty()) return chart;
  const auto [least, most] = x_range(chart.series);
  chart.series.push_back({.style = Style::Guide, .points = {{least, 1}, {most, 1}}});
  return chart;
}

Chart roofline_chart(const Report& report) {
  const Layout layout(report);
  const double unit = flops_unit_of(report).first;
  const auto place = [&](const Row& row) {
    return row.bytes > 0 ? Point{row.flops / row.bytes, row.per_second(row.flops) / unit} : Point();
  };
  Chart chart{"Roofline",
              "The dashed limits were measured on this device",
              {"Floating-point operations for each byte", true},
              {flops_unit_of(report).second, true},
              layout.series(Style::Dots, place)};
  const double slope = report.roofs.bytes_per_second.value_or(0) / unit;
  if (chart.series.empty() || slope <= 0) return chart;
  const auto [least, most] = x_range(chart.series);
  const std::string memory = fmt::format("{} GB/s", figure(slope * unit / 1e9));
  bool has_peak = false;
  for (const auto& [type, flops] : report.roofs.flops_per_second) {
    if (flops <= 0) continue;
    has_peak = true;
    const double peak = flops / unit;
    const double ridge = peak / slope;
    const double first = std::min(least, ridge / 2);
    chart.series.push_back({.name = fmt::format("{}: {} {}, {}", type, figure(peak), chart.y.title, memory),
                            .style = Style::Guide,
                            .points = {{first, first * slope}, {ridge, peak}, {std::max(most, 4 * ridge), peak}}});
  }
  if (!has_peak)
    chart.series.push_back({.name = memory,
                            .style = Style::Guide,
                            .points = {{least / 2, least / 2 * slope}, {2 * most, 2 * most * slope}}});
  return chart;
}

}  // namespace tw::profile
