// A benchmark's result is a ratio to one peer that was timed in turns with it.
#pragma once

#include "measure/figures.hpp"
#include "runtime/timing/turns.hpp"

namespace tw::bench {

using measure::Burst;
using measure::seconds_of;
using measure::Work;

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

}  // namespace tw::bench
