// The keywords that several operators share. A mistake throws a CallError that has the `name`.
#pragma once

#include "operator_call.hpp"
#include "runtime/report.hpp"
#include "tilewright/epilogue.hpp"

namespace tw::python {

template <class T>
T option_as(nb::handle value, std::string_view name, std::string_view wanted) {
  T result{};
  if (!nb::try_cast(value, result)) runtime::refuse("'{}' must be {}", name, wanted);
  return result;
}

/// From tuples of (expression, tensor) or (expression, tensor, reduction).
std::vector<EpilogueOutput> to_outputs(OperatorCall& call, nb::handle value);

}  // namespace tw::python
