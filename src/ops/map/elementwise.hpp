#pragma once

#include "ops/map/space.hpp"

namespace tw::ops {

/// Plans and launches kernels/map.tc. The space is not empty, and its inputs come before its outputs.
void run_elementwise(const Stream& stream, Space& space, std::string_view functions = {}, bool any_layout = false);

}  // namespace tw::ops
