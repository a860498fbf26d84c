// The state behind `warm_up` and `freeze`.
#pragma once

#include "tilewright/error.hpp"

namespace tw::runtime {

bool is_frozen();

/// Whether this thread's launches are to stop short of running.
bool is_warming_up();

/// What a launch throws when the freeze keeps it from compiling. It has queued nothing, so its caller may try another
/// kernel.
class Unprepared : public CallError {
 public:
  using CallError::CallError;
};

}  // namespace tw::runtime
