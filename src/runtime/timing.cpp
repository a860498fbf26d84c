#include "tilewright/timing.hpp"

#include <algorithm>
#include <chrono>

#include "runtime/cache_flush.hpp"
#include "runtime/codegen.hpp"
#include "runtime/report.hpp"
#include "runtime/timing.hpp"

namespace tw {

bool runtime::has_real_clock(Device device) {
  const Device::Kind kind = device.kind();
  return kind == Device::Kind::Cuda || (kind == Device::Kind::Cpu && has_compiler(kind));
}

double runtime::median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Timing do_bench(const Stream& stream, const std::function<void()>& work, const BenchOptions& options) {
  if (!(options.seconds >= 0 && options.warmup_seconds >= 0)) runtime::refuse("do_bench needs times of 0 or more");
  runtime::Backend& backend = runtime::backend_of(stream);
  const runtime::CacheFlush flush(stream, options.flush_cache);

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
  return {runtime::median(times), times.front(), times[runs / 5], times[runs - 1 - runs / 5], static_cast<int>(runs)};
}

}  // namespace tw
