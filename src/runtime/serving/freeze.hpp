// The state behind `warm_up` and `freeze`.
#pragma once

#include <functional>
#include <memory>

#include "tilewright/error.hpp"

namespace tw::runtime {

bool is_frozen();

/// Whether this thread's launches are to stop short of running.
bool is_warming_up();

/// A tensor that a warm-up makes may be a constant that outlives it. `fill`, `copy` and `map` know one by this owner,
/// which holds `memory`, and do write it.
std::shared_ptr<const void> owner_for_warm_up(std::shared_ptr<const void> memory);
bool is_made_in_this_warm_up(const std::shared_ptr<const void>& owner);

/// Calls `work`, whose launches run.
void outside_warm_up(const std::function<void()>& work);

/// What a launch throws when the freeze keeps it from compiling. It has queued nothing, so its caller may try another
/// kernel.
class Unprepared : public CallError {
 public:
  using CallError::CallError;
};

}  // namespace tw::runtime
