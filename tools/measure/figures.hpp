#pragma once

#include <functional>
#include <vector>

namespace tw::measure {

/// 1 if there are none.
double geometric_mean(const std::vector<double>& ratios);

/// By the host's clock.
double seconds_of(const std::function<void()>& action);

}  // namespace tw::measure
