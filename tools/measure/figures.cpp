#include "measure/figures.hpp"

#include <chrono>
#include <cmath>

namespace tw::measure {

double geometric_mean(const std::vector<double>& ratios) {
  double mean = 1;
  for (const double ratio : ratios) mean *= std::pow(ratio, 1.0 / static_cast<double>(ratios.size()));
  return mean;
}

double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace tw::measure
