#pragma once

#include <optional>

#include "module.hpp"
#include "tilewright/operand.hpp"

namespace tw::python {

/// A bool, an integer or a real, of Python or of NumPy. Empty for anything else. Errors call it `name`.
std::optional<Operand> to_number(nb::handle object, std::string_view name);

}  // namespace tw::python
