// A GPU's messages are delivered when the library waits for their stream. A host that only waits in its own way, as
// PyTorch does, hears of them here.
#pragma once

#include "runtime/devices/backend.hpp"
#include "tilewright/device.hpp"

namespace tw::runtime {

/// `log` is that of `stream`, and a kernel is about to get it. What it holds when the process exits is printed.
void watch_log(Backend& backend, void* stream, Bits* log);

/// Before a launch. Throws the failure that a kernel on `stream` has left, and warns of those on other streams, whose
/// errors stay theirs. It waits only if there is a failure.
void report_failures(const Stream& stream);

/// Waits for the GPUs that have logs, delivers their prints, and writes their failures to standard error. Returns
/// whether there was a failure.
bool report_at_exit();

}  // namespace tw::runtime
