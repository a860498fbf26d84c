#pragma once

namespace tw::runtime {

/// Those that OpenMP would give the calling thread: 1 in a forked child, and within a parallel region.
int cpu_threads();

/// As many of those as the process has room for. OpenMP ends the process if it cannot start one, so they are tried
/// first.
int startable_cpu_threads();

}  // namespace tw::runtime
