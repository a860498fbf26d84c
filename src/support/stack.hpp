#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace tw {

/// AddressSanitizer puts guards round every variable. Each figure for a stack is multiplied by this.
#ifdef __SANITIZE_ADDRESS__
inline constexpr std::size_t kFrameGrowth = 4;
#else
inline constexpr std::size_t kFrameGrowth = 1;
#endif

/// The bytes left on the calling thread's stack. Empty on a stack that is not the thread's own, such as a fiber's.
std::optional<std::size_t> stack_left();

/// Calls `work` with that many bytes of stack: here if there is room, and else on a thread of its own, which this one
/// waits for. Its exceptions pass on.
void with_stack_of(std::size_t bytes, const std::function<void()>& work);

}  // namespace tw
