#pragma once

#include "profile/verify.hpp"

namespace tw::profile {

/// What the interpreter makes of a launch. `call` is bound to `tensors`, which it changes. If it cannot run every
/// program in a few seconds, the result holds only what a sample of them wrote. Throws Unsupported where that would
/// mean nothing. A Triton file is read as for `device`.
Reference interpreted(const Call& call, Device device, const Grid& grid, const HostTensors& tensors);

/// That `tensors[buffer]` should come to hold what the .npy file does, in memory order.
Reference expected_from(const std::string& path, const HostTensors& tensors, std::size_t buffer);

}  // namespace tw::profile
