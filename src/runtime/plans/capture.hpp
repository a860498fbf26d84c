#pragma once

#include "tilewright/device.hpp"

namespace tw::runtime {

/// Whether work that this thread queues on `stream` is being recorded, by us or into anyone's CUDA graph.
bool is_capturing(const Stream& stream);

}  // namespace tw::runtime
