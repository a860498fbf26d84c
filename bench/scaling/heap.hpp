#pragma once

#include <cstdint>

namespace tw::bench {

/// The most bytes that `new` has held at once since the last call, beyond what it held then. For one thread.
std::int64_t take_peak_heap();

}  // namespace tw::bench
