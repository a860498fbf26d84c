#pragma once

#include "fuzz/engine/sample.hpp"

namespace tw::fuzz {

/// Edits `decisions` to get a smaller sample that still `fails`, which is asked `attempts` times at most.
Sample shrink(Decisions decisions, Family family, int attempts, const std::function<bool(const Sample&)>& fails);

}  // namespace tw::fuzz
