#include "harness/turns.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/access.hpp"

namespace tw::bench {

using measure::make_burst;

Times take_turns(const Burst& ours, const Burst& peer, int turns) {
  const std::vector<double> medians = measure::take_turns({ours, peer}, turns);
  return {medians[0], medians[1]};
}

Times compare(const Stream& stream, const Work& ours, const Work& peer, int copies, int turns, double burst_seconds) {
  constexpr double kMostCalls = 400;
  const Times rough = take_turns(make_burst(stream, ours, copies, false), make_burst(stream, peer, copies, false), 2);
  const bool as_graphs =
      !stream.device().uses_host_memory() && std::min(rough.ours, rough.peer) < measure::kShortWorkSeconds;
  const double wanted = std::min(burst_seconds / std::max(rough.ours, rough.peer), kMostCalls);
  const int calls = copies * static_cast<int>(std::ceil(wanted / copies));
  const Burst our_burst = make_burst(stream, ours, calls, as_graphs);
  const Burst peer_burst = make_burst(stream, peer, calls, as_graphs);
  take_turns(our_burst, peer_burst, 1);
  return take_turns(our_burst, peer_burst, turns);
}

int copies_to_outrun_cache(Device device, double bytes) {
  const auto cache_bytes = static_cast<double>(runtime::Access::backend(device).traits.cache_bytes);
  return std::max(1, static_cast<int>(std::ceil(3 * cache_bytes / bytes)));
}

}  // namespace tw::bench
