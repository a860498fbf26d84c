#include "support/nesting.hpp"

#include "support/stack.hpp"

namespace tw {
namespace {

/// Room for the frames between two levels, and for throwing.
constexpr std::size_t kStackReserve = kFrameGrowth * 32 << 10;

/// Finding the main thread's stack reads a file, which shallow text should not pay for.
constexpr int kUncheckedLevels = 12;

thread_local int depth = 0;

/// On a fiber only the count of levels applies.
bool stack_is_low() { return stack_left().value_or(kStackReserve) < kStackReserve; }

}  // namespace

Nesting::Nesting(const Loc& loc) {
  if (depth >= kMaxNesting) fail_at(loc, "nested too deeply: the limit is {} levels", kMaxNesting);
  if (depth >= kUncheckedLevels && stack_is_low()) fail_at(loc, "nested too deeply for the stack of this thread");
  ++depth;
}

Nesting::~Nesting() { --depth; }

}  // namespace tw
