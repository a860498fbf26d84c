#pragma once

#include <csignal>

namespace tw::tool {

/// While it lives, an access to memory that the process does not have ends the tool with a message and status 1. That
/// is how a kernel's stray access shows on the devices that run in this process.
class StrayAccessReport {
 public:
  StrayAccessReport();
  ~StrayAccessReport();
  StrayAccessReport(const StrayAccessReport&) = delete;
  StrayAccessReport& operator=(const StrayAccessReport&) = delete;

 private:
  struct sigaction previous_ {};
};

}  // namespace tw::tool
