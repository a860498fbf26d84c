#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace tw {

/// The bytes left on the calling thread's stack. Empty on a stack that is not the thread's own, such as a fiber's.
std::optional<std::size_t> stack_left();

/// Calls `work` with that many bytes of stack: here if there is room, and else on a thread of its own, which this one
/// waits for. Its exceptions pass on.
void with_stack_of(std::size_t bytes, const std::function<void()>& work);

}  // namespace tw
