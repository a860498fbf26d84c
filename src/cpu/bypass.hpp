// An ordinary store first reads its line from memory. In a large transpose, whose rows are too short for the hardware's
// prefetcher, that takes a quarter of the time. Non-temporal stores do without it, but must fill whole lines.
#pragma once

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// Defines a C variable that tells whether `store`, run along `axis`, should bypass the cache: its rows start on
/// lines, and the launch writes more than the cache would keep. Empty if that can never be.
std::optional<std::string> define_bypass_test(Kernel& kernel, const ir::Op& store, int axis);

/// For after such stores, which other threads might otherwise see late.
void fence_bypass(Kernel& kernel, const std::string& test);

}  // namespace tw::cpu
