#include <gmock/gmock.h>
#include <omp.h>

#include "helpers/devices.hpp"

namespace tw::test {
namespace {

using testing::Each;

TEST(Threads, AtomicsAndLocksLoseNoUpdate) {
  constexpr int kPrograms = 20000;
  std::vector<int> guarded(40), lock(1), counts(5);
  std::vector<float> sums(5);
  const int threads = omp_get_max_threads();
  omp_set_num_threads(4);
  run(Device::cpu(), R"(__global__ void k(int* guarded, int* lock, int* counts, float* sums) {
    atomic_add(counts + 0 ... 5, (int[5])1);
    atomic_add(sums + 0 ... 5, (float[5])1);
    while (atomic_cas(lock, 0, 1) != 0) {}
    *(guarded + 0 ... 40) += 1;
    atomic_xchg(lock, 0);
  })",
      kPrograms, {guarded, lock, counts, sums});
  omp_set_num_threads(threads);
  EXPECT_THAT(guarded, Each(kPrograms));
  EXPECT_THAT(counts, Each(kPrograms));
  EXPECT_THAT(sums, Each(kPrograms));
}

}  // namespace
}  // namespace tw::test
