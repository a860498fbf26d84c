#pragma once

#include "profile/report/report.hpp"
#include "profile/tensor_flag.hpp"

namespace tw::profile {

/// Measures what `roofs` still lacks for work that multiplies matrices of that type, or of none. Returns the name of
/// the type's peak there, or "". What cannot be measured is 0, with a warning.
std::string measure_roofs(const Stream& stream, const std::optional<ElementType>& type, Roofs& roofs);

}  // namespace tw::profile
