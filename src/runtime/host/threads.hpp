#pragma once

namespace tw::runtime {

/// The cores that the process can keep busy: those that it may run on, or fewer under a container's quota.
int usable_cores();

/// Those that OpenMP would give the calling thread: 1 in a forked child, and within a parallel region. A quota lowers
/// them, unless OMP_NUM_THREADS is set.
int cpu_threads();

/// False if a quota has lowered them. A smaller team than the host's own would end and start threads in each region.
bool can_use_whole_team();

/// As many of those as the process has room for. OpenMP ends the process if it cannot start one, so they are tried
/// first.
int startable_cpu_threads();

}  // namespace tw::runtime
