#pragma once

#include "operator_call.hpp"
#include "tilewright/weights.hpp"

namespace tw::python {

/// From the package's PackedWeights, or the plain tuple that PyTorch's graphs make of one. Empty for what is no tuple.
std::optional<PackedWeights> to_packed(OperatorCall& call, nb::handle value, std::string_view name);

}  // namespace tw::python
