#pragma once

#include "runtime/gpu/driver.hpp"
#include "target/launch_plan.hpp"

namespace tw::runtime {

/// Encodes `map` for `context`, which is current, or copies it from the thread's recent ones. If the driver refuses
/// the map this warns once and returns false, and the kernel does without.
bool encode_tensor_map(cu::Handle context, const TensorMap& map, cu::EncodedMap& encoded);

}  // namespace tw::runtime
