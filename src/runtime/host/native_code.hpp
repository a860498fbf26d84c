#pragma once

#include "runtime/backend.hpp"

namespace tw::runtime {

/// Loads a variant's shared object. Its launches spread the grid over OpenMP's threads.
std::unique_ptr<Executable> load_native_code(const Variant& variant);

/// How many threads a launch from this thread would use.
int cpu_threads();

}  // namespace tw::runtime
