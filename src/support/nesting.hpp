#pragma once

#include "support/diagnostics.hpp"

namespace tw {

inline constexpr int kMaxNesting = 512;

/// Held for one level of any recursion whose depth a user's text decides. It throws a KernelError at `loc` past
/// kMaxNesting levels, and sooner if the thread's stack is about to run out.
class Nesting {
 public:
  explicit Nesting(const Loc& loc);
  ~Nesting();
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
};

}  // namespace tw
