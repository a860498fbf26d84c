#pragma once

#include "module.hpp"

namespace tw::python {

/// Whether all that a `Watches` of _watches.py has noted is still as it was. It may run Python code.
bool are_unchanged(const nb::list& watches);

}  // namespace tw::python
