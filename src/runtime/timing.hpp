// What all that time kernels share.
#pragma once

#include <vector>

#include "tilewright/device.hpp"

namespace tw::runtime {

/// Whether its times say anything about a machine. Those of a simulator do not, nor those of the interpreter, which
/// also runs the CPU's kernels where there is no C compiler.
bool has_real_clock(Device device);

double median(std::vector<double> values);

}  // namespace tw::runtime
