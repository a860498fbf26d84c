#include "runtime/timing/turns.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "runtime/timing/clock.hpp"
#include "support/bits.hpp"
#include "tilewright/plan.hpp"

namespace tw::measure {

Burst make_burst(const Stream& stream, const Work& work, int calls, bool as_graph, bool has_rival) {
  std::function<void()> queue = [work, calls] {
    for (int call = 0; call < calls; ++call) work(call);
  };
  if (as_graph) queue = [stream, graph = Graph(stream, queue)] { graph.launch(stream); };
  // Untimed work comes first. It keeps a GPU busy while the host queues the burst. On the host it wakes this side's
  // threads.
  const auto settle = [stream, work, calls, queue, as_graph, has_rival] {
    if (has_rival && stream.device().uses_host_memory()) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    if (as_graph) return queue();
    work(calls - 1);
  };
  return [stream, settle, queue, calls] { return runtime::time_runs(stream, 1, settle, queue).front() / calls; };
}

std::vector<double> take_turns(const std::vector<Burst>& bursts, int turns) {
  std::vector<std::vector<double>> times(bursts.size());
  for (int turn = 0; turn < turns; ++turn) {
    for (std::size_t place = 0; place < bursts.size(); ++place) {
      const std::size_t side = (turn + place) % bursts.size();
      times[side].push_back(bursts[side]());
    }
  }
  std::vector<double> medians(bursts.size());
  std::transform(times.begin(), times.end(), medians.begin(), runtime::median);
  return medians;
}

std::vector<double> time_in_turns(const std::vector<BurstMaker>& sides, const TurnOptions& options) {
  constexpr double kShortSeconds = 50e-6;
  constexpr double kMostCallsInBurst = 1000;
  const auto bursts_of = [&](int calls, bool as_graphs) {
    std::vector<Burst> bursts;
    for (const BurstMaker& make : sides) bursts.push_back(make(calls, as_graphs));
    return bursts;
  };
  const std::vector<double> rough = take_turns(bursts_of(options.has_whole_rounds ? options.copies : 1, false), 1);
  if (options.warm_up) options.warm_up(rough);

  const auto [fastest, slowest] = std::ranges::minmax(rough);
  const bool as_graphs = options.may_use_graphs && options.uses_graphs.value_or(fastest < kShortSeconds);
  const double fitting = std::min(options.seconds / std::max(slowest, 1e-9), options.turns * kMostCallsInBurst);
  const int least = options.least_calls > 0 ? options.least_calls : options.turns;
  const int total = options.fixed_calls > 0 ? options.fixed_calls : std::max(static_cast<int>(fitting), least);
  const int turns = round_up(std::min(total, options.turns), count(sides));
  const int calls = round_up(ceil_div(total, turns), as_graphs || options.has_whole_rounds ? options.copies : 1);
  const std::vector<Burst> bursts = bursts_of(calls, as_graphs);
  if (!options.warm_up) take_turns(bursts, 1);
  return take_turns(bursts, turns);
}

}  // namespace tw::measure
