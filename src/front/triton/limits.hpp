// With kMaxNesting, front::kMaxKernelSize and the IR's limits on tiles, these bound the work that any text can cause.
#pragma once

#include <cstddef>

namespace tw::triton {

inline constexpr std::size_t kMaxSourceBytes = 8 << 20;  ///< Of one file.
inline constexpr int kMaxTokens = 1'000'000;             ///< Of one file.
inline constexpr int kMaxModules = 1'000;                ///< Read for one kernel.
inline constexpr int kMaxEagerModules = 64;              ///< In a package whose modules all run when they are imported.
inline constexpr int kMaxSteps = 2'000'000;              ///< Expressions evaluated, and items handled, for one kernel.
inline constexpr std::size_t kMaxHeapBytes = 128 << 20;  ///< Held by the values of those expressions.
inline constexpr int kMaxCallDepth = 64;
inline constexpr int kMaxReturnedValues = 64;  ///< By a return that depends on a run-time condition.

}  // namespace tw::triton
