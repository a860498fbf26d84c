#pragma once

#include <cstddef>
#include <functional>

namespace tw::runtime {

/// How many jobs `in_parallel` runs at a time: one for each core, also where OMP_NUM_THREADS gives kernels fewer.
std::size_t parallel_jobs();

/// Calls `job` with each index below `size`, on threads of its own, and `finished` on the calling thread as each job
/// returns. After an exception from either, no further job starts, and the first is thrown once the others have ended.
void in_parallel(std::size_t size, const std::function<void(std::size_t)>& job,
                 const std::function<void(std::size_t)>& finished = {});

}  // namespace tw::runtime
