// Scopes for the languages that have no destructors.
#pragma once

#include "tilewright/context.hpp"

namespace tw::runtime {

void enter_context(const Context& context);
/// Ends this thread's latest `enter_context`. Throws a CallError if there is none.
void leave_context();

}  // namespace tw::runtime
