#pragma once

#include "ir/ir.hpp"

namespace tw::ir {

struct Violation {
  Loc loc;
  std::string rule;
};

/// The first rule of ir.hpp that `function` breaks, if any. Of Target operations it checks only visibility.
std::optional<Violation> find_violation(const Function& function);

/// Throws an InternalError that blames `producer`, such as a pass, for a violation.
void verify(const Function& function, std::string_view producer);

}  // namespace tw::ir
