// From the command line to the list of problems.
#pragma once

#include "profile/trial.hpp"

namespace tw::profile {

/// Checks the operation's own flags. A list of problems may add arguments to it, as labels.
std::vector<Problem> problems_of(Operation& operation, const Options& options);

/// With --kernels, or to enumerate, a problem becomes one for each kernel that could run it. Then the patterns apply.
std::vector<Problem> select_kernels(const Trials& trials, std::vector<Problem> problems, const Options& options);

/// Sets the report's columns and settings. People see the arguments that are essential, or that some problem sets.
/// `preview` holds our rows for some of the problems.
void choose_columns(const Operation& operation, const std::vector<Problem>& problems, const std::vector<Row>& preview,
                    Report& report);

std::string help_for(const Operation& operation);

}  // namespace tw::profile
