#pragma once

#include "runtime/devices/backend.hpp"

namespace tw::runtime {

/// Loads a variant's shared object. Its launches spread the grid over the host's threads.
std::unique_ptr<Executable> load_native_code(const Variant& variant);

}  // namespace tw::runtime
