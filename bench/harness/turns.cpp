#include "harness/turns.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/access.hpp"

namespace tw::bench {

Times take_turns(const Burst& ours, const Burst& peer, int turns) {
  const std::vector<double> medians = measure::take_turns({ours, peer}, turns);
  return {medians[0], medians[1]};
}

Times compare(const Stream& stream, const Work& ours, const Work& peer, int copies, int turns, double burst_seconds) {
  const auto side = [&](const Work& work) {
    return [&stream, &work](int calls, bool as_graph) { return measure::make_burst(stream, work, calls, as_graph); };
  };
  const std::vector<double> medians =
      measure::time_in_turns({side(ours), side(peer)}, {.seconds = turns * burst_seconds,
                                                        .turns = turns,
                                                        .copies = copies,
                                                        .may_use_graphs = !stream.device().uses_host_memory()});
  return {medians[0], medians[1]};
}

int copies_to_outrun_cache(Device device, double bytes) {
  const auto cache_bytes = static_cast<double>(runtime::Access::backend(device).traits.cache_bytes);
  return std::max(1, static_cast<int>(std::ceil(3 * cache_bytes / bytes)));
}

}  // namespace tw::bench
