// What all that time kernels share.
#pragma once

#include <functional>
#include <vector>

#include "tilewright/timing.hpp"

namespace tw::runtime {

/// Whether its times say anything about a machine. Those of a simulator do not, nor those of the interpreter, which
/// also runs the CPU's kernels where there is no C compiler.
bool has_real_clock(Device device);

double median(std::vector<double> values);

/// Calls `before` and then `work`, `runs` times, and returns the seconds that the device spent on each `work`.
std::vector<double> time_runs(const Stream& stream, int runs, const std::function<void()>& before,
                              const std::function<void()>& work);

/// The same, warmed up and for as long as `options` say. `before` comes ahead of the flush.
std::vector<double> bench_runs(const Stream& stream, const std::function<void()>& before,
                               const std::function<void()>& work, const BenchOptions& options);

}  // namespace tw::runtime
