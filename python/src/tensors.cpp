#include <nanobind/stl/string.h>

#include "operator_call.hpp"

namespace tw::python {
namespace {

nb::tuple describe(nb::handle tensor, const std::string& name) {
  const TensorView view = OperatorCall().input(tensor, name);
  return nb::make_tuple(to_str(name_of(view.dtype())), to_tuple(view.shape()), to_tuple(view.strides()),
                        view.device().name(), reinterpret_cast<std::uintptr_t>(view.data()));
}

nb::object empty_like(nb::handle tensor, nb::handle dtype) {
  OperatorCall call;
  const TensorView view = call.input(tensor, "tensor");
  return call.allocate(to_optional_dtype(dtype, "dtype").value_or(view.dtype()), view.shape()).object;
}

const Submodule kTensors("tensors", [](nb::module_& module) {
  module.def("describe", describe, nb::arg("tensor").none(), nb::arg("name") = "tensor");
  module.def("empty_like", empty_like, nb::arg("tensor").none(), nb::arg("dtype").none() = nb::none());
});

}  // namespace
}  // namespace tw::python
