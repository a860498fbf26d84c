// Clocks drift with power and heat, so whatever is compared is timed in turns.
#pragma once

#include <functional>
#include <vector>

#include "tilewright/device.hpp"

namespace tw::measure {

/// Queues one call. Successive calls get successive numbers, by which they choose among copies of their inputs.
using Work = std::function<void(int call)>;

/// Runs some calls, and returns the seconds that each took.
using Burst = std::function<double()>;

/// On a GPU, work that is shorter is replayed as a CUDA graph, or else the host's speed would be measured.
inline constexpr double kShortWorkSeconds = 50e-6;

/// Timed by the device's clock, after some untimed work. For a graph `stream` must not be the default one. With
/// `has_rival`, a burst on the host waits first, until the other side's idle threads have stopped spinning.
Burst make_burst(const Stream& stream, const Work& work, int calls, bool as_graph, bool has_rival = true);

/// The median of each. They go first in rotation, so `turns` should be a multiple of their number.
std::vector<double> take_turns(const std::vector<Burst>& bursts, int turns);

/// 1 if there are none.
double geometric_mean(const std::vector<double>& ratios);

/// By the host's clock.
double seconds_of(const std::function<void()>& action);

}  // namespace tw::measure
