// Clocks drift with power and heat, so a result is a ratio to a peer that was timed in turns with it.
#pragma once

#include <functional>
#include <vector>

#include "tilewright/device.hpp"

namespace tw::bench {

/// Queues one call. Successive calls get successive numbers, by which they choose among copies of their inputs.
using Work = std::function<void(int call)>;

/// Runs some calls, and returns the seconds that each took.
using Burst = std::function<double()>;

/// Median seconds for one call.
struct Times {
  double ours = 0;
  double peer = 0;
};

/// Each side goes first equally often. `turns` is even.
Times take_turns(const Burst& ours, const Burst& peer, int turns);

/// Times equal bursts of about `burst_seconds` by the device's clock. On a GPU, work under 50 us is replayed as CUDA
/// graphs on both sides, so `stream` must not be the default one. A burst holds a whole number of rounds of `copies`.
Times compare(const Stream& stream, const Work& ours, const Work& peer, int copies, int turns, double burst_seconds);

/// How many copies of `bytes` of inputs make three times the device's last cache, so that no call finds its own there.
int copies_to_outrun_cache(Device device, double bytes);

/// By the host's clock.
double seconds_of(const std::function<void()>& action);

double median(std::vector<double> values);

}  // namespace tw::bench
