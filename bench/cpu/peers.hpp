// What a careful programmer would use instead of a tile kernel. Each runs on all of OpenMP's threads.
#pragma once

#include <cstdint>

namespace tw::bench {

void threaded_add(float* z, const float* x, const float* y, std::int64_t n);
void threaded_copy(float* to, const float* from, std::int64_t n);

}  // namespace tw::bench
