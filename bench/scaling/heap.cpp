#include "scaling/heap.hpp"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace {

std::int64_t held = 0;
std::int64_t peak = 0;

}  // namespace

std::int64_t tw::bench::take_peak_heap() {
  held = 0;
  return std::exchange(peak, 0);
}

void* operator new(std::size_t bytes) {
  void* memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  held += static_cast<std::int64_t>(malloc_usable_size(memory));
  peak = std::max(peak, held);
  return memory;
}

void operator delete(void* memory) noexcept {
  held -= static_cast<std::int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
