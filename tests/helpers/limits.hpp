// For tests of large and deep input.
#pragma once

#include <functional>
#include <string>

namespace tw::test {

std::string repeat(const std::string& text, int times);

/// `pattern` for each i from 1 to `last`, with i as {0} and i - 1 as {1}.
std::string series(const char* pattern, int last);

/// Runs `work` on a thread with 128 KiB of stack, as some servers give theirs.
void on_small_stack(std::function<void()> work);

}  // namespace tw::test
