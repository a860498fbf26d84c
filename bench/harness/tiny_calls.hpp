#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tilewright/device.hpp"

namespace tw::bench {

/// A call of an operator that starts one kernel, with so little work that the host's time is what shows.
struct TinyCall {
  std::string name;
  std::function<void()> run;
};

/// Each has been run once, and checked.
std::vector<TinyCall> tiny_calls(const Stream& stream);

}  // namespace tw::bench
