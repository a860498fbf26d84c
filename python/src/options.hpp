// The keywords that several operators share. A mistake throws a CallError that has the `name`.
#pragma once

#include "operator_call.hpp"
#include "support/report.hpp"
#include "tilewright/epilogue.hpp"

namespace tw::python {

/// A tensor of one element passes for a number, but autograd would lose track of it.
void refuse_gradient(nb::handle value, std::string_view name);

template <class T>
T option_as(nb::handle value, std::string_view name, std::string_view wanted) {
  refuse_gradient(value, name);
  T result{};
  if (!nb::try_cast(value, result)) refuse("'{}' must be {}", name, wanted);
  return result;
}

/// With no expression to read it, a further keyword is a misspelt option.
template <class Options>
void refuse_unread_inputs(const Options& options, std::string_view operator_name) {
  if (options.inputs.empty() || !options.epilogue.empty() || !options.outputs.empty()) return;
  refuse("'{}' is no option of {}, and there is no epilogue to read it", options.inputs.front().name, operator_name);
}

/// From tuples of (expression, tensor) or (expression, tensor, reduction).
std::vector<EpilogueOutput> to_outputs(OperatorCall& call, nb::handle value);

}  // namespace tw::python
