#include "tilewright/serving.hpp"

#include <nanobind/stl/string.h>

#include "module.hpp"
#include "runtime/serving/freeze.hpp"

namespace tw::python {
namespace {

const Submodule kServing("serving", [](nb::module_& module) {
  // A program's lock may be held by a thread that waits for the GIL.
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  module.def("warm_up", [](nb::handle work) { warm_up([&] { work(); }); });
  module.def("warm_up_sizes", [](std::int64_t least, std::int64_t most, nb::handle work) {
    warm_up(least, most, [&](std::int64_t size) { work(size); });
  });
  module.def("is_warming_up", runtime::is_warming_up);
  module.def("freeze", freeze);
  module.def("thaw", thaw);
  module.def("compile_count", compile_count);
  module.def("save_bundle", save_bundle, without_gil);
  module.def("load_bundle", load_bundle, without_gil);
});

}  // namespace
}  // namespace tw::python
