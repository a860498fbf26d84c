// The process's environment, and the programs that it starts.
#pragma once

#include <string>
#include <vector>

namespace tw {

/// The variable's value, or "".
std::string environment(const char* name);

/// A variable that is 0 or 1, or else unset. Throws a CallError for any other value.
bool environment_switch(const char* name, bool if_unset);

/// Runs `command[0]`, a path, with no shell and no input, and with its two outputs going to files, which may be the
/// same. Returns its exit status, or 128 plus the signal that ended it. An interrupt ends it, and passes on.
int run_program(const std::vector<std::string>& command, const std::string& output_path, const std::string& error_path);

}  // namespace tw
