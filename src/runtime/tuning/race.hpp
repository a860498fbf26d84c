#pragma once

#include "runtime/tuning/choose.hpp"

namespace tw::tuning {

/// Why the candidate is ruled out, or null.
std::exception_ptr try_to_prepare(const Candidate& candidate);

/// Compiles and times the candidates, and leaves the buffers as they were. If none can be timed safely, it warns and
/// returns nothing.
std::optional<Choice> race(const Stream& stream, const Problem& problem, const TuningSettings& settings);

}  // namespace tw::tuning
