#include "profile/report/report.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "measure/figures.hpp"
#include "support/report.hpp"

namespace tw::profile {

double Roofs::share_of(const Row& row) const {
  const double bandwidth = bytes_per_second.value_or(0);
  const double peak = flops_per_second.contains(row.peak) ? flops_per_second.at(row.peak) : INFINITY;
  if (row.seconds <= 0 || bandwidth <= 0 || peak <= 0) return 0;
  return std::max(row.bytes / bandwidth, row.flops / peak) / row.seconds;
}

std::string Report::library_of(const std::string& provider) const {
  return libraries.contains(provider) ? libraries.at(provider) : title_of(provider);
}

std::vector<std::span<const Row>> Report::by_problem() const {
  std::vector<std::span<const Row>> groups;
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(first, rows.end(), [&](const Row& row) { return row.problem != first->problem; });
    groups.emplace_back(std::exchange(first, end), end);
  }
  return groups;
}

std::string Report::summary() const {
  std::map<std::string, int, std::greater<>> counts;
  std::vector<double> ratios;
  for (const Row& row : rows) {
    if (row.provider == kOurs) ++counts[row.disposition];
    if (row.provider != kOurs && row.is_wrong())
      ++counts[fmt::format("{} by {}", row.disposition, title_of(row.provider))];
    if (row.ratio > 0) ratios.push_back(row.ratio);
  }
  std::string text = join(counts, [](const auto& one) { return fmt::format("{} {}", one.second, one.first); });
  if (ratios.size() < 2) return text;
  const auto [least, most] = std::ranges::minmax(ratios);
  return fmt::format("{}; {:.2f} of the speed of {} in the geometric mean, from {:.2f} to {:.2f}", text,
                     measure::geometric_mean(ratios), library_of(peer), least, most);
}

std::string title_of(const std::string& provider) {
  if (provider == kOurs) return "Tilewright";
  if (provider == kCublas) return "cuBLAS";
  return provider == kBlas ? "BLAS" : provider;
}

std::string figure(double value) {
  if (!(value > 0)) return "";
  if (value < 1e-3) return fmt::format("{:.2e}", value);
  return fmt::format("{:.{}f}", value, std::max(0, 2 - static_cast<int>(std::floor(std::log10(value)))));
}

}  // namespace tw::profile
