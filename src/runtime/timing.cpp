#include "tilewright/timing.hpp"

#include <algorithm>
#include <chrono>

#include "runtime/access.hpp"
#include "runtime/report.hpp"

namespace tw {

Timing do_bench(const Stream& stream, const std::function<void()>& work, const BenchOptions& options) {
  if (!(options.seconds >= 0 && options.warmup_seconds >= 0)) runtime::refuse("do_bench needs times of 0 or more");
  runtime::Backend& backend = runtime::backend_of(stream);

  // A cache does not always replace its oldest line, so flushing takes more than its size. On a GPU the fill also lets
  // the host run ahead, which keeps the launch's own latency out of the time.
  const std::int64_t factor = backend.traits.kind == Device::Kind::Cuda ? 5 : 2;
  const Tensor junk = Tensor::empty(stream, u8, {options.flush_cache ? factor * backend.traits.cache_bytes : 0});
  const auto flush = [&] {
    if (junk.size() > 0) backend.set_bytes(stream.native(), junk.data(), 0, junk.size());
  };

  // The first call may compile. The second tells what a run costs, flush and all.
  backend.time(stream.native(), 1, flush, work);
  const auto start = std::chrono::steady_clock::now();
  backend.time(stream.native(), 1, flush, work);
  const std::chrono::duration<double> each = std::chrono::steady_clock::now() - start;
  const auto runs_in = [&](double seconds, double fewest) {
    constexpr double kMostRuns = 10000;
    return static_cast<int>(std::clamp(seconds / std::max(each.count(), 1e-9), fewest, kMostRuns));
  };

  backend.time(stream.native(), runs_in(options.warmup_seconds, 0), flush, work);
  std::vector<double> times = backend.time(stream.native(), runs_in(options.seconds, 3), flush, work);
  std::sort(times.begin(), times.end());
  const std::size_t runs = times.size();
  return {times[runs / 2], times.front(), times[runs / 5], times[runs - 1 - runs / 5], static_cast<int>(runs)};
}

}  // namespace tw
