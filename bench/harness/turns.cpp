#include "harness/turns.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "runtime/access.hpp"
#include "runtime/gpu/graph.hpp"

namespace tw::bench {
namespace {

Burst make_burst(const Stream& stream, const Work& work, int calls, bool as_graph) {
  std::function<void()> queue = [work, calls] {
    for (int call = 0; call < calls; ++call) work(call);
  };
  if (as_graph) queue = [graph = std::make_shared<runtime::Graph>(stream, queue)] { graph->launch(); };
  // Untimed work comes first. It keeps a GPU busy while the host queues the burst. On the host it wakes this side's
  // threads, after a pause in which the other side's stop spinning.
  const auto settle = [stream, work, calls, queue, as_graph] {
    if (stream.device().uses_host_memory()) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    if (as_graph) return queue();
    work(calls - 1);
  };
  return [stream, settle, queue, calls] {
    return runtime::backend_of(stream).time(stream.native(), 1, settle, queue).front() / calls;
  };
}

}  // namespace

Times take_turns(const Burst& ours, const Burst& peer, int turns) {
  std::vector<double> our_times;
  std::vector<double> peer_times;
  for (int turn = 0; turn < turns; ++turn) {
    if (turn % 2 == 0) our_times.push_back(ours());
    peer_times.push_back(peer());
    if (turn % 2 == 1) our_times.push_back(ours());
  }
  return {median(our_times), median(peer_times)};
}

Times compare(const Stream& stream, const Work& ours, const Work& peer, int copies, int turns, double burst_seconds) {
  constexpr double kShortWork = 50e-6;
  constexpr double kMostCalls = 400;
  const Times rough = take_turns(make_burst(stream, ours, copies, false), make_burst(stream, peer, copies, false), 2);
  const bool as_graphs = !stream.device().uses_host_memory() && std::min(rough.ours, rough.peer) < kShortWork;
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

double seconds_of(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace tw::bench
