// Threads for a host whose cores are taken. An OpenMP region cannot end until every thread of its team has had a core.
#pragma once

#include <functional>

namespace tw::runtime {

/// Calls `work` on this thread, and on up to `helpers` others if they get a core before that call returns. It waits
/// only for the calls that have begun. `work` must not throw.
void run_with_helpers(int helpers, const std::function<void()>& work);

}  // namespace tw::runtime
