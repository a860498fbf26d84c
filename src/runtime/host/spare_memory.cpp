#include "runtime/host/spare_memory.hpp"

#include <malloc.h>
#include <sys/mman.h>

#include <cstdlib>
#include <memory>

#include "support/bits.hpp"

namespace tw::runtime {
namespace {

constexpr std::size_t kAlignment = 256;
constexpr std::size_t kHugePage = 2 << 20;
constexpr std::size_t kMostKept = 256 << 20;

thread_local std::unique_ptr<void, decltype(&std::free)> spare(nullptr, &std::free);

}  // namespace

void* take_spare_memory(std::size_t bytes) {
  if (spare && malloc_usable_size(spare.get()) >= bytes) return spare.release();
  spare.reset();
  const std::size_t alignment = bytes >= kHugePage ? kHugePage : kAlignment;
  void* memory = std::aligned_alloc(alignment, round_up(bytes, alignment));
  if (memory != nullptr && alignment == kHugePage) madvise(memory, round_up(bytes, alignment), MADV_HUGEPAGE);
  return memory;
}

void give_back_spare_memory(void* memory) noexcept {
  if (malloc_usable_size(memory) > kMostKept) return std::free(memory);
  spare.reset(memory);
}

}  // namespace tw::runtime
