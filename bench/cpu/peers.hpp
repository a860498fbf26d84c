// What a careful programmer would use instead of a tile kernel. Each runs on all of OpenMP's threads, or as many.
#pragma once

#include <cstdint>
#include <string>

namespace tw::bench {

void threaded_add(float* z, const float* x, const float* y, std::int64_t n);
void threaded_copy(float* to, const float* from, std::int64_t n);

/// Loaded at run time, so that the benchmarks build without it.
class OpenBlas {
 public:
  OpenBlas();

  /// "OpenBLAS", with the processor whose kernels it chose.
  std::string name() const;

  /// c = a b for square matrices in row-major order, or with b transposed.
  void multiply(float* c, const float* a, const float* b, int size, bool b_by_columns) const;

 private:
  void* library_;
};

}  // namespace tw::bench
