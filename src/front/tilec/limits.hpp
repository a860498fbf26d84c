// With kMaxNesting, front::kMaxKernelSize and the IR's limits on tiles, these bound the work that any text can cause.
#pragma once

#include <cstddef>

namespace tw::tilec {

inline constexpr std::size_t kMaxSourceBytes = 8 << 20;  ///< A file with all that it includes.
inline constexpr int kMaxTokens = 1'000'000;             ///< Read from files; and again, handled by macros.
inline constexpr std::size_t kMaxExpandedBytes = 32 << 20;
inline constexpr int kMaxIncludeDepth = 64;
inline constexpr int kMaxIncludes = 10'000;
inline constexpr int kMaxInliningDepth = 64;
inline constexpr int kMaxParameters = 1024;  ///< Of a function or a macro.
inline constexpr int kMaxIndirection = 8;

}  // namespace tw::tilec
