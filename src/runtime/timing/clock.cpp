#include "tilewright/timing.hpp"

#include <algorithm>
#include <chrono>

#include "runtime/compile/codegen.hpp"
#include "runtime/timing/cache_flush.hpp"
#include "runtime/timing/clock.hpp"
#include "support/report.hpp"

namespace tw {

bool runtime::has_real_clock(Device device) {
  const Device::Kind kind = device.kind();
  return kind == Device::Kind::Cuda || (kind == Device::Kind::Cpu && has_compiler(kind));
}

double runtime::median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<double> runtime::time_runs(const Stream& stream, int runs, const std::function<void()>& before,
                                       const std::function<void()>& work) {
  Backend& backend = backend_of(stream);
  std::vector<std::array<std::unique_ptr<Mark>, 2>> marks(runs);
  for (auto& pair : marks) pair = {backend.create_mark(), backend.create_mark()};
  for (const auto& [start, end] : marks) {
    before();
    start->record(stream.native());
    work();
    end->record(stream.native());
  }
  stream.synchronize();
  std::vector<double> seconds;
  for (const auto& [start, end] : marks) seconds.push_back(end->seconds_since(*start));
  return seconds;
}

std::vector<double> runtime::bench_runs(const Stream& stream, const std::function<void()>& before,
                                        const std::function<void()>& work, const BenchOptions& options) {
  if (!(options.seconds >= 0 && options.warmup_seconds >= 0)) refuse("do_bench needs times of 0 or more");
  const CacheFlush flush(stream, options.flush_cache);
  const auto time = [&](int runs) {
    return time_runs(
        stream, runs, [&] { before(), flush(); }, work);
  };
  // The first call may compile. The next tell what a run costs, flush and all.
  const int trials = time(1).front() < options.seconds ? 5 : 1;
  const auto start = std::chrono::steady_clock::now();
  time(trials);
  const std::chrono::duration<double> each = (std::chrono::steady_clock::now() - start) / trials;
  const auto runs_in = [&](double seconds, double fewest) {
    constexpr double kMostRuns = 10000;
    return static_cast<int>(std::clamp(seconds / std::max(each.count(), 1e-9), fewest, kMostRuns));
  };
  // In one go, so that a GPU does not fall idle after its warm-up.
  const int skipped = runs_in(options.warmup_seconds, 0);
  std::vector<double> times = time(skipped + runs_in(options.seconds, 3));
  times.erase(times.begin(), times.begin() + skipped);
  return times;
}

Timing do_bench(const Stream& stream, const std::function<void()>& work, const BenchOptions& options) {
  std::vector<double> times = runtime::bench_runs(
      stream, [] {}, work, options);
  std::sort(times.begin(), times.end());
  const std::size_t runs = times.size();
  return {runtime::median(times), times.front(), times[runs / 5], times[runs - 1 - runs / 5], static_cast<int>(runs)};
}

}  // namespace tw
