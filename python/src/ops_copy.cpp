#include <nanobind/stl/string.h>

#include "options.hpp"
#include "tilewright/copy.hpp"

namespace tw::python {
namespace {

nb::object copy_into(nb::handle out, nb::handle source) {
  OperatorCall call;
  const Result to = call.output(out);
  const TensorView from = call.input(source, "source");
  call.run([&](const Stream& stream) { copy(stream, to.view, from); });
  return to.object;
}

nb::object fill_with(nb::handle out, nb::handle distribution, nb::handle seed) {
  OperatorCall call;
  const Result result = call.output(out);
  const Distribution from = Distribution::parse(option_as<std::string>(distribution, "distribution", "a string"));
  const auto number = option_as<std::uint64_t>(seed, "seed", "an integer from 0 to 2^64 - 1");
  call.run([&](const Stream& stream) { fill(stream, result.view, from, number); });
  return result.object;
}

const Submodule kCopy("copy", [](nb::module_& module) {
  module.def("copy", copy_into, nb::arg().none(), nb::arg().none());
  module.def("fill", fill_with, nb::arg().none(), nb::arg().none(), nb::arg().none());
});

}  // namespace
}  // namespace tw::python
