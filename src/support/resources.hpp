#pragma once

#include <cstdint>

#include "support/diagnostics.hpp"

namespace tw {

/// As `fail_at`, but throws an OutOfResources, which the tuner takes as a reason to try other tiles.
[[noreturn]] void fail_for_lack_of(std::string resource, std::int64_t required, std::int64_t limit, const Loc& loc,
                                   std::string_view cause);

}  // namespace tw
