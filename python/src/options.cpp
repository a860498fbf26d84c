#include "options.hpp"

#include <nanobind/stl/string.h>

namespace tw::python {

void refuse_gradient(nb::handle value, std::string_view name) {
  if (Framework::of(value) == nullptr || !nb::getattr(value, "requires_grad", nb::none()).is(Py_True)) return;
  refuse("'{}' requires grad, but is read as a plain number, which autograd cannot follow: detach it", name);
}

std::vector<EpilogueOutput> to_outputs(OperatorCall& call, nb::handle value) {
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value))
    refuse("'outputs' must be a list of tuples");
  std::vector<EpilogueOutput> outputs;
  for (const nb::handle item : value) {
    const std::string name = fmt::format("outputs[{}]", outputs.size());
    if (!nb::isinstance<nb::tuple>(item) || nb::len(item) < 2 || nb::len(item) > 3) {
      refuse("'{}' must be (expression, tensor) or (expression, tensor, reduction)", name);
    }
    outputs.push_back({option_as<std::string>(item[0], name, "led by a string"), call.output(item[1], name).view});
    if (nb::len(item) == 3)
      outputs.back().reduction = parse_reduction(option_as<std::string>(item[2], name, "ended by a string"));
  }
  return outputs;
}

}  // namespace tw::python
