#include "cpu/peers.hpp"

#include <dlfcn.h>
#include <omp.h>

#include <cstdlib>
#include <cstring>
#include <functional>
#include <stdexcept>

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

template <class Function>
Function* symbol(void* library, const char* name) {
  void* const address = dlsym(library, name);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(address);
}

}  // namespace

void threaded_add(float* z, const float* x, const float* y, std::int64_t n) {
  for_each_share(n, [=](std::int64_t first, std::int64_t count) { add(z + first, x + first, y + first, count); });
}

void threaded_copy(float* to, const float* from, std::int64_t n) {
  for_each_share(
      n, [=](std::int64_t first, std::int64_t count) { std::memcpy(to + first, from + first, count * sizeof(float)); });
}

OpenBlas::OpenBlas() {
  // It must choose its own kernels and block sizes, and its idle threads must stop spinning before our turn.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  setenv("OPENBLAS_THREAD_TIMEOUT", "24", 1);
  setenv("OPENBLAS_NUM_THREADS", std::to_string(omp_get_max_threads()).c_str(), 1);
  library_ = dlopen("libopenblas.so.0", RTLD_NOW);
  if (library_ == nullptr) throw std::runtime_error(dlerror());
}

std::string OpenBlas::name() const {
  return std::string("OpenBLAS (") + symbol<const char*()>(library_, "openblas_get_corename")() + ")";
}

void OpenBlas::multiply(float* c, const float* a, const float* b, int size, bool b_by_columns) const {
  constexpr int kRowMajor = 101, kPlain = 111, kTransposed = 112;
  using Sgemm = void(int, int, int, int, int, int, float, const float*, int, const float*, int, float, float*, int);
  symbol<Sgemm>(library_, "cblas_sgemm")(kRowMajor, kPlain, b_by_columns ? kTransposed : kPlain, size, size, size, 1, a,
                                         size, b, size, 0, c, size);
}

}  // namespace tw::bench
