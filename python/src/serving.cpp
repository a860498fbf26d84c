#include "tilewright/serving.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "module.hpp"
#include "runtime/context/entered.hpp"
#include "runtime/serving/warm_up.hpp"
#include "tuning.hpp"

namespace tw::python {
namespace {

void warm_up_sizes(const std::vector<std::pair<std::int64_t, std::int64_t>>& bounds, nb::handle work) {
  std::vector<SizeRange> ranges;
  for (const auto& [least, most] : bounds) ranges.push_back({least, most});
  const WithoutGil released;
  warm_up(ranges, [&](std::span<const std::int64_t> sizes) {
    const WithGil gil;
    unless_exiting([&] { work(*nb::cast(std::vector(sizes.begin(), sizes.end()))); });
  });
}

Context make_context(std::size_t max_plans, std::size_t max_kernels) {
  Context context({max_plans, max_kernels});
  const Context::Scope scope(context);
  report_tunings();
  return context;
}

const Submodule kServing("serving", [](nb::module_& module) {
  // A program's lock may be held by a thread that waits for the GIL.
  const nb::call_guard<WithoutGil> without_gil;
  nb::class_<Context>(module, "Context").def("enter", runtime::enter_context);
  module.def("make_context", make_context);
  module.def("leave_context", runtime::leave_context);
  module.attr("MAX_PLANS") = ContextOptions().max_plans;
  module.attr("MAX_KERNELS") = ContextOptions().max_kernels;
  module.def("warm_up", warm_up_sizes);
  module.def("is_warming_up", runtime::is_warming_up);
  module.def("freeze", freeze);
  module.def("thaw", thaw);
  module.def("compile_count", compile_count);
  module.def("save_bundle", save_bundle, without_gil);
  module.def("load_bundle", load_bundle, without_gil);
});

}  // namespace
}  // namespace tw::python
