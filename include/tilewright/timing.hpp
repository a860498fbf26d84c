#pragma once

#include <functional>

#include "tilewright/device.hpp"

namespace tw {

struct BenchOptions {
  double warmup_seconds = 0.025;
  double seconds = 0.1;     ///< About how long to measure for.
  bool flush_cache = true;  ///< Overwrites the device's last-level cache before each run, outside the timed part.
};

/// The time of one run, in seconds.
struct Timing {
  double median = 0;
  double min = 0;
  double p20 = 0;
  double p80 = 0;
  int runs = 0;
};

/// Calls `work` many times, and times what each call queues on `stream` by the device's own clock.
TW_API Timing do_bench(const Stream& stream, const std::function<void()>& work, const BenchOptions& options = {});

}  // namespace tw
