#include "cpu/peers.hpp"

#include <omp.h>

#include <cstring>
#include <functional>

namespace tw::bench {
namespace {

void for_each_share(std::int64_t n, const std::function<void(std::int64_t first, std::int64_t count)>& work) {
#pragma omp parallel
  {
    const std::int64_t first = n * omp_get_thread_num() / omp_get_num_threads();
    work(first, n * (omp_get_thread_num() + 1) / omp_get_num_threads() - first);
  }
}

[[gnu::target_clones("avx512f", "avx2", "default")]] void add(float* z, const float* x, const float* y,
                                                              std::int64_t n) {
#pragma omp simd
  for (std::int64_t i = 0; i < n; ++i) z[i] = x[i] + y[i];
}

}  // namespace

void threaded_add(float* z, const float* x, const float* y, std::int64_t n) {
  for_each_share(n, [=](std::int64_t first, std::int64_t count) { add(z + first, x + first, y + first, count); });
}

void threaded_copy(float* to, const float* from, std::int64_t n) {
  for_each_share(
      n, [=](std::int64_t first, std::int64_t count) { std::memcpy(to + first, from + first, count * sizeof(float)); });
}

}  // namespace tw::bench
