// Launches whose programs all run at once.
#pragma once

#include <string_view>

#include "target/launch_plan.hpp"

namespace tw::runtime {

/// The most for which the CPU starts threads, or a simulator has room.
inline constexpr int kMaxProgramsAtOnceOnHost = 1024;

inline std::int64_t programs_in(const GridSize& grid) { return std::int64_t{grid[0]} * grid[1] * grid[2]; }

/// Throws a CallError. `reason` says what the device can do instead.
[[noreturn]] void refuse_cooperative(const GridSize& grid, std::string_view reason);

}  // namespace tw::runtime
