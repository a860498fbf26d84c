#pragma once

#include "profile/options.hpp"

namespace tw::profile {

/// How many copies of operands of that size the calls rotate through.
int copies_for(Device device, double bytes, const TimingOptions& options);

/// One provider's call, for each copy of the operands.
using Calls = std::vector<std::function<void()>>;

/// The median seconds of a call, for each side. They take turns in equal bursts.
std::vector<double> time_in_turns(const Stream& stream, const std::vector<Calls>& sides, const TimingOptions& options);

}  // namespace tw::profile
