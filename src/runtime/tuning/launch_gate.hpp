// Keeps other threads' launches out while the tuner runs candidates on a caller's buffers.
#pragma once

#include <stdexcept>

namespace tw::tuning {

/// Held for as long as a launch runs or is queued. It waits while another thread is the SoleLauncher.
class PassingLaunch {
 public:
  PassingLaunch();
  PassingLaunch(const PassingLaunch&) = delete;
  PassingLaunch& operator=(const PassingLaunch&) = delete;
  ~PassingLaunch();
};

class Crowded : public std::runtime_error {
 public:
  Crowded() : std::runtime_error("a launch on another thread does not end, and may use the same buffers") {}
};

/// For its lifetime only this thread launches. It waits some seconds for the launches under way, and then throws
/// Crowded, since one of them may be waiting for the very kernel that is tuned.
class SoleLauncher {
 public:
  SoleLauncher();
  SoleLauncher(const SoleLauncher&) = delete;
  SoleLauncher& operator=(const SoleLauncher&) = delete;
  ~SoleLauncher();
};

}  // namespace tw::tuning
