#include "measure/turns.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "runtime/access.hpp"
#include "runtime/gpu/graph.hpp"
#include "runtime/timing.hpp"

namespace tw::measure {

Burst make_burst(const Stream& stream, const Work& work, int calls, bool as_graph, bool has_rival) {
  std::function<void()> queue = [work, calls] {
    for (int call = 0; call < calls; ++call) work(call);
  };
  if (as_graph) queue = [graph = std::make_shared<runtime::Graph>(stream, queue)] { graph->launch(); };
  // Untimed work comes first. It keeps a GPU busy while the host queues the burst. On the host it wakes this side's
  // threads.
  const auto settle = [stream, work, calls, queue, as_graph, has_rival] {
    if (has_rival && stream.device().uses_host_memory()) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    if (as_graph) return queue();
    work(calls - 1);
  };
  return [stream, settle, queue, calls] {
    return runtime::backend_of(stream).time(stream.native(), 1, settle, queue).front() / calls;
  };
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
