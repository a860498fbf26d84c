#include "support/nesting.hpp"

#include <pthread.h>

#include <cstdint>

namespace tw {
namespace {

/// Room for the frames between two levels, and for throwing.
constexpr std::uintptr_t kStackReserve = 32 << 10;

/// Finding the main thread's stack reads a file, which shallow text should not pay for.
constexpr int kUncheckedLevels = 12;

thread_local int depth = 0;

std::uintptr_t lowest_stack_address() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return 0;
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<std::uintptr_t>(lowest);
}

/// On a fiber's stack, which lies elsewhere, the difference is large and only the count of levels applies.
bool stack_is_low() {
  thread_local const std::uintptr_t lowest = lowest_stack_address();
  return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - lowest < kStackReserve;
}

}  // namespace

Nesting::Nesting(const Loc& loc) {
  if (depth >= kMaxNesting) fail_at(loc, "nested too deeply: the limit is {} levels", kMaxNesting);
  if (depth >= kUncheckedLevels && stack_is_low()) fail_at(loc, "nested too deeply for the stack of this thread");
  ++depth;
}

Nesting::~Nesting() { --depth; }

}  // namespace tw
