#include "profile/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "runtime/access.hpp"
#include "runtime/timing/clock.hpp"
#include "runtime/timing/turns.hpp"
#include "support/bits.hpp"

namespace tw::profile {
namespace {

constexpr double kMaxCopies = 512;
constexpr int kTurns = 6;
constexpr double kUsualWarmupCalls = 10;

/// Each call takes the next copy, also from one burst to the next.
measure::Work rotation(const Calls& calls) {
  return [&calls, next = std::make_shared<std::size_t>()](int /*call*/) { calls[(*next)++ % calls.size()](); };
}

/// A call takes about `seconds`.
void warm_up(Device device, const measure::Work& work, double seconds, const TimingOptions& options) {
  const double fitting = std::min(kUsualWarmupCalls, options.duration_seconds / std::max(seconds, 1e-9));
  const int usual = runtime::has_real_clock(device) ? static_cast<int>(fitting) : 0;
  // Finding those seconds has made two calls.
  for (int call = 2; call < options.warmup_iterations.value_or(usual); ++call) work(call);
}

}  // namespace

int copies_for(Device device, double bytes, const TimingOptions& options) {
  if (!options.enabled) return 1;
  if (options.copies > 0) return options.copies;
  const std::int64_t cache =
      options.cache_bytes > 0 ? options.cache_bytes : runtime::Access::backend(device).traits.cache_bytes;
  return static_cast<int>(std::min(1 + std::floor(3 * static_cast<double>(cache) / std::max(bytes, 1.0)), kMaxCopies));
}

std::vector<double> time_in_turns(const Stream& stream, const std::vector<Calls>& sides, const TimingOptions& options) {
  std::this_thread::sleep_for(std::chrono::duration<double>(options.sleep_seconds));
  const Device device = stream.device();
  std::vector<measure::Work> works;
  std::vector<measure::BurstMaker> makers;
  for (const Calls& calls : sides) {
    makers.emplace_back([&, work = works.emplace_back(rotation(calls))](int size, bool as_graph) {
      return measure::make_burst(stream, work, size, as_graph, sides.size() > 1);
    });
  }
  const auto warm_up_all = [&](const std::vector<double>& rough) {
    for (int side = 0; side < count(works); ++side) warm_up(device, works[side], rough[side], options);
  };
  const int fixed_calls = options.iterations > 0 || runtime::has_real_clock(device) ? options.iterations : 1;
  return measure::time_in_turns(makers, {.seconds = options.duration_seconds,
                                         .turns = kTurns,
                                         .copies = count(sides.front()),
                                         .has_whole_rounds = false,
                                         .least_calls = std::max(options.min_iterations, 1),
                                         .fixed_calls = fixed_calls,
                                         .may_use_graphs = !device.uses_host_memory(),
                                         .uses_graphs = options.use_graphs,
                                         .warm_up = warm_up_all});
}

}  // namespace tw::profile
