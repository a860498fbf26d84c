#pragma once

#include <string>
#include <vector>

namespace tw::profile {

struct Point {
  double x = 0;
  double y = 0;
  std::string tip;  ///< Shown when the pointer rests on it.
};

struct Series {
  enum class Style {
    Line,
    Dots,
    Guide,  ///< A dashed line, named in place and not in the legend.
  };

  std::string name;
  Style style = Style::Line;
  int color = 0;
  bool is_hollow = false;  ///< Tells a peer from ours where the colours are taken.
  std::vector<Point> points;
};

struct Axis {
  std::string title;
  bool is_logarithmic = false;  ///< Its values are then positive. A linear y axis starts at 0.
};

struct Chart {
  std::string title;
  std::string subtitle;
  Axis x;
  Axis y;
  std::vector<Series> series;
};

inline constexpr int kColors = 6;

/// An <svg> element that can also be a file of its own. It follows the reader's light or dark theme.
std::string svg_of(const Chart& chart);

}  // namespace tw::profile
