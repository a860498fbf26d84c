// Clocks drift with power and heat, so whatever is compared is timed in turns.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tilewright/device.hpp"

namespace tw::measure {

/// Queues one call. Successive calls get successive numbers, by which they choose among copies of their inputs.
using Work = std::function<void(int call)>;

/// Runs some calls, and returns the seconds that each took.
using Burst = std::function<double()>;

/// Timed by the device's clock, after some untimed work. For a graph `stream` must not be the default one. With
/// `has_rival`, a burst on the host waits first, until the other side's idle threads have stopped spinning.
Burst make_burst(const Stream& stream, const Work& work, int calls, bool as_graph, bool has_rival = true);

/// The median of each. They go first in rotation, so `turns` should be a multiple of their number.
std::vector<double> take_turns(const std::vector<Burst>& bursts, int turns);

using BurstMaker = std::function<Burst(int calls, bool as_graph)>;

struct TurnOptions {
  double seconds = 0;  ///< For which the slowest side runs, in all its turns.
  int turns = 1;       ///< At most.
  int copies = 1;      ///< Of the inputs. A burst holds whole rounds of them, if it is a graph or `has_whole_rounds`.
  bool has_whole_rounds = true;
  int least_calls = 0;  ///< Of each side, in all. 0 means one for each turn.
  int fixed_calls = 0;  ///< Unless 0, it takes the place of `seconds`.
  bool may_use_graphs = false;
  /// By default only for short work, of which the host's speed would else be measured.
  std::optional<bool> uses_graphs;
  /// Gets about how long a call of each side takes. Without it each side runs one burst untimed.
  std::function<void(const std::vector<double>& rough)> warm_up;
};

/// Sizes equal bursts, and gives each side's median seconds for a call.
std::vector<double> time_in_turns(const std::vector<BurstMaker>& sides, const TurnOptions& options);

}  // namespace tw::measure
