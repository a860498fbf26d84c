#include "profile/timing.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

#include "measure/turns.hpp"
#include "runtime/access.hpp"
#include "runtime/timing.hpp"
#include "support/bits.hpp"

namespace tw::profile {
namespace {

constexpr double kMaxCopies = 512;
constexpr int kTurns = 6;
constexpr double kUsualWarmupCalls = 10;
constexpr double kMaxCallsInBurst = 1000;

/// Each call takes the next copy, also from one burst to the next.
measure::Work rotation(const Calls& calls) {
  return [&calls, next = std::make_shared<std::size_t>()](int /*call*/) { calls[(*next)++ % calls.size()](); };
}

/// Returns about how long a call takes.
double warm_up(const Stream& stream, const measure::Work& work, bool has_rival, const TimingOptions& options) {
  const double seconds = std::max(measure::make_burst(stream, work, 1, false, has_rival)(), 1e-9);
  const int usual = runtime::has_real_clock(stream.device())
                        ? static_cast<int>(std::min(kUsualWarmupCalls, options.duration_seconds / seconds))
                        : 0;
  // That burst has made two calls.
  for (int call = 2; call < options.warmup_iterations.value_or(usual); ++call) work(call);
  return seconds;
}

int iterations_for(Device device, double seconds_each, const TimingOptions& options) {
  if (options.iterations > 0) return options.iterations;
  if (!runtime::has_real_clock(device)) return 1;
  const auto fitting = static_cast<int>(std::min(options.duration_seconds / seconds_each, kTurns * kMaxCallsInBurst));
  return std::max({fitting, options.min_iterations, 1});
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
  std::vector<measure::Work> works;
  std::vector<double> rough;
  for (const Calls& calls : sides)
    rough.push_back(warm_up(stream, works.emplace_back(rotation(calls)), sides.size() > 1, options));

  const auto [fastest, slowest] = std::ranges::minmax(rough);
  const bool as_graphs =
      !stream.device().uses_host_memory() && options.use_graphs.value_or(fastest < measure::kShortWorkSeconds);
  const int iterations = iterations_for(stream.device(), slowest, options);
  const int turns = round_up(std::min(iterations, kTurns), static_cast<int>(sides.size()));
  // A graph replays the same calls, so they must cover every copy.
  const int calls = round_up(cdiv(iterations, turns), as_graphs ? static_cast<int>(sides.front().size()) : 1);

  std::vector<measure::Burst> bursts;
  for (const measure::Work& work : works)
    bursts.push_back(measure::make_burst(stream, work, calls, as_graphs, sides.size() > 1));
  return measure::take_turns(bursts, turns);
}

}  // namespace tw::profile
