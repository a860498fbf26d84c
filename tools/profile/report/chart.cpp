#include "profile/report/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "profile/report/markup.hpp"

namespace tw::profile {
namespace {

using Style = Series::Style;

constexpr double kWidth = 860, kLeft = 68, kRight = kWidth - 28, kPlotHeight = 290;
constexpr double kLetterWidth = 7.6, kLineHeight = 20;

constexpr const char* kStyle = R"(<style>
.chart{--paper:#fff;--ink:#1f2328;--faint:#656d76;--grid:#e4e7eb;--c0:#0969da;--c1:#d4600a;--c2:#1a7f37;--c3:#8250df;--c4:#bf3989;--c5:#7d6608;font:13px system-ui,sans-serif}
@media(prefers-color-scheme:dark){.chart{--paper:#0d1117;--ink:#e6edf3;--faint:#9198a1;--grid:#262c36;--c0:#4493f8;--c1:#f0883e;--c2:#3fb950;--c3:#ab7df8;--c4:#f778ba;--c5:#d2b84a}}
.chart .paper{fill:var(--paper)}.chart text{fill:var(--faint)}.chart .ink{fill:var(--ink)}.chart .grid{stroke:var(--grid)}
.chart polyline{fill:none;stroke:currentColor;stroke-width:1.8;stroke-linejoin:round}
.chart circle{fill:currentColor;stroke:currentColor;stroke-width:1.4}.chart .hollow circle{fill:var(--paper)}
.chart .hollow polyline,.chart .guide polyline{stroke-dasharray:5 4}.chart .guide polyline{stroke:var(--faint);stroke-width:1.2}
</style>)";

/// "4096", "0.5", "20M".
std::string tick_text(double value) {
  constexpr std::pair<double, const char*> kPrefixes[] = {{1e15, "P"}, {1e12, "T"}, {1e9, "G"}, {1e6, "M"}};
  for (const auto& [unit, prefix] : kPrefixes) {
    if (std::abs(value) >= unit) return fmt::format("{:g}{}", value / unit, prefix);
  }
  return fmt::format("{:g}", value);
}

/// Places values between two coordinates. It runs from one tick to another.
class Scale {
 public:
  Scale(bool is_logarithmic, double least, double most, double start, double end)
      : is_logarithmic_(is_logarithmic), start_(start), end_(end) {
    if (is_logarithmic) {
      add_logarithmic_ticks(least, most);
    } else {
      add_linear_ticks(least, most > least ? most : least + std::max(1.0, std::abs(least)));
    }
  }

  const std::vector<double>& ticks() const { return ticks_; }

  double operator()(double value) const {
    return std::lerp(start_, end_,
                     (along(value) - along(ticks_.front())) / (along(ticks_.back()) - along(ticks_.front())));
  }

 private:
  double along(double value) const { return is_logarithmic_ ? std::log(value) : value; }

  void add_linear_ticks(double least, double most) {
    const double rough = (most - least) / 9;
    double step = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= step < rough ? factor : 1;
    const double first = std::floor(least / step);
    for (int i = 0; i <= std::ceil(most / step) - first; ++i) ticks_.push_back((first + i) * step);
  }

  void add_logarithmic_ticks(double least, double most) {
    const std::vector<double> leads = most / least < 300 ? std::vector{1.0, 2.0, 5.0} : std::vector{1.0};
    for (int power = static_cast<int>(std::floor(std::log10(least)));; ++power) {
      for (const double lead : leads) {
        const double tick = lead * std::pow(10, power);
        if (tick <= least) ticks_.clear();
        ticks_.push_back(tick);
        if (tick >= most && ticks_.size() > 1) return;
      }
    }
  }

  bool is_logarithmic_;
  double start_;
  double end_;
  std::vector<double> ticks_;
};

Scale scale_of(const Chart& chart, bool is_x, double start, double end) {
  std::vector<double> values;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) values.push_back(is_x ? point.x : point.y);
  }
  const bool is_logarithmic = (is_x ? chart.x : chart.y).is_logarithmic;
  if (values.empty()) values.push_back(1);
  if (!is_x && !is_logarithmic) values.push_back(0);
  const auto [least, most] = std::ranges::minmax(values);
  return {is_logarithmic, least, most, start, end};
}

std::string text_at(double x, double y, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, escaped(text));
}

std::string group_of(const Series& series, std::string_view contents) {
  const char* kind = series.style == Style::Guide ? "guide" : (series.is_hollow ? "hollow" : "solid");
  return fmt::format("<g class=\"{}\" style=\"color:var(--c{})\">\n{}</g>\n", kind, series.color % kColors, contents);
}

/// It wraps, and moves `y` down to its last line.
std::string legend_of(const Chart& chart, double& y) {
  std::string svg;
  double x = kLeft;
  for (const Series& series : chart.series) {
    if (series.style == Style::Guide) continue;
    const double width = 34 + kLetterWidth * static_cast<double>(series.name.size());
    if (x > kLeft && x + width > kRight) std::tie(x, y) = std::pair(kLeft, y + kLineHeight);
    svg += group_of(series, fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"4\"/>", x + 5, y - 4.5));
    svg += text_at(x + 15, y, series.name, "class=\"ink\"");
    x += width;
  }
  return svg;
}

std::string axes_of(const Chart& chart, const Scale& x, const Scale& y, double top) {
  const double bottom = top + kPlotHeight;
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format("<path class=\"grid\" d=\"M{} {:.1f}H{}\"/>", kLeft, y(tick), kRight);
    svg += text_at(kLeft - 8, y(tick) + 4.5, tick_text(tick), "text-anchor=\"end\"");
  }
  for (const double tick : x.ticks()) {
    svg += fmt::format("<path class=\"grid\" d=\"M{:.1f} {}V{}\"/>", x(tick), top, bottom);
    svg += text_at(x(tick), bottom + 18, tick_text(tick), "text-anchor=\"middle\"");
  }
  svg += text_at((kLeft + kRight) / 2, bottom + 40, chart.x.title, "text-anchor=\"middle\"");
  return svg + text_at(-(top + bottom) / 2, 18, chart.y.title, "text-anchor=\"middle\" transform=\"rotate(-90)\"");
}

std::string marks_of(const Series& series, const Scale& x, const Scale& y) {
  std::string corners;
  std::string dots;
  const double radius = series.style == Style::Line && series.points.size() > 24 ? 1.8 : 3;
  for (const Point& point : series.points) {
    corners += fmt::format("{:.1f},{:.1f} ", x(point.x), y(point.y));
    dots += fmt::format("<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{}\"><title>{}</title></circle>\n", x(point.x),
                        y(point.y), radius, escaped(point.tip));
  }
  const std::string line = fmt::format("<polyline points=\"{}\"/>\n", corners);
  if (series.style != Style::Guide) return group_of(series, series.style == Style::Line ? line + dots : dots);
  const Point& last = series.points.back();
  return group_of(series, line + text_at(x(last.x), y(last.y) - 6, series.name, "text-anchor=\"end\""));
}

}  // namespace

std::string svg_of(const Chart& chart) {
  double legend_y = 72;
  std::string body = text_at(kLeft, 26, chart.title, R"(class="ink" font-size="16" font-weight="600")") +
                     text_at(kLeft, 46, chart.subtitle) + legend_of(chart, legend_y);
  const double top = legend_y + 22;
  const Scale x = scale_of(chart, true, kLeft, kRight);
  const Scale y = scale_of(chart, false, top + kPlotHeight, top);
  body += axes_of(chart, x, y, top);
  // The first series is ours, and is drawn on top.
  for (auto series = chart.series.rbegin(); series != chart.series.rend(); ++series) body += marks_of(*series, x, y);
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"chart\" role=\"img\" aria-label=\"{0}\" viewBox=\"0 0 {1} "
      "{2}\" "
      "width=\"{1}\" height=\"{2}\">\n{3}\n<rect class=\"paper\" width=\"100%\" height=\"100%\" "
      "rx=\"6\"/>\n{4}</svg>\n",
      escaped(chart.title), kWidth, top + kPlotHeight + 54, kStyle, body);
}

}  // namespace tw::profile
