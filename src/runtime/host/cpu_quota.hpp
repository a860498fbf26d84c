#pragma once

#include <optional>
#include <string>

namespace tw::runtime {

/// The cores' worth of time that the process's control groups allow it, rounded up. The two files are those of /proc.
std::optional<int> cpu_quota(const std::string& groups_file = "/proc/self/cgroup",
                             const std::string& mounts_file = "/proc/self/mountinfo");

}  // namespace tw::runtime
