#pragma once

#include <string>

#include "ir/ir.hpp"

namespace tw::libfuzzer {

/// Each fuzzer defines this. A KernelError or a CallError is a proper answer; any other exception is a finding.
void try_input(const std::string& input);

/// Takes a front end's output through the passes, each of which verifies its own.
void run_passes(const ir::Function& function);

}  // namespace tw::libfuzzer
