// The launch of a Tile-C kernel.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

using runtime::Access;

using Defines = std::vector<std::pair<std::string, std::string>>;
/// With num_warps and num_stages.
using Candidate = std::tuple<Defines, int, int>;

Constants constants_of(const Defines& defines) {
  Constants constants;
  for (const auto& [name, text] : defines) constants.push_back({name, Constant::expression(text)});
  return constants;
}

/// In 2021 it was the first function that was launched.
std::string default_name(const Module& module) {
  const std::vector<std::string> names = module.kernel_names();
  return names.empty() ? "" : names.front();
}

Kernel make_kernel(std::string source, std::string path, std::vector<std::string> include_dirs,
                   const std::optional<std::string>& name, const std::vector<Candidate>& candidates,
                   std::optional<std::vector<std::string>> key, bool checked,
                   std::vector<std::string> constant_tensors) {
  const WithoutGil released;
  KernelOptions options;
  options.checked = checked;
  options.constant_tensors = std::move(constant_tensors);
  options.tuning.key = std::move(key);
  for (const auto& [defines, num_warps, num_stages] : candidates)
    options.configs.push_back({constants_of(defines), num_warps, num_stages});
  const std::string chosen =
      name ? *name : default_name(Module::parse(source, options.configs.at(0).constants, path, include_dirs));
  return Module::parse(std::move(source), {}, std::move(path), std::move(include_dirs))
      .kernel(chosen, std::move(options));
}

/// An integer for a pointer is an address.
Arguments convert(const Kernel& kernel, const nb::tuple& values) {
  static constinit FromPackage translate("_values", "tile_c_argument");
  Access::state(kernel).signature().check_count(values.size());
  Arguments arguments(translate.get(), values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Parameter& parameter = kernel.parameters()[index];
    const nb::object value = values[index];
    std::uintptr_t address = 0;
    if (parameter.kind == Parameter::Kind::Pointer && PyLong_CheckExact(value.ptr()) && nb::try_cast(value, address)) {
      arguments.add(reinterpret_cast<void*>(address));
    } else {
      arguments.add(value, parameter.name, false);
    }
  }
  return arguments;
}

/// `grid` is a grid, or a function of a configuration's index. Returns the index of the one that ran.
std::size_t launch(const Kernel& kernel, const nb::tuple& values, nb::handle grid, nb::handle device) {
  Arguments arguments = convert(kernel, values);
  const Stream stream = arguments.finish(to_device(device));
  const std::optional<Grid> fixed = PyCallable_Check(grid.ptr()) != 0 ? std::nullopt : std::optional(to_grid(grid));
  std::size_t chosen = 0;
  const GridFunction grid_of = [&](const Call&, const Config& config) {
    chosen = std::find(kernel.configs().begin(), kernel.configs().end(), config) - kernel.configs().begin();
    if (fixed) return *fixed;
    const WithGil gil;
    return to_grid(grid(chosen));
  };
  const WithoutGil released;
  const Call call = kernel.bind(arguments.args());
  for (std::size_t config = 0; arguments.has_read_only() && config < kernel.configs().size(); ++config) {
    arguments.check_writes(Call(call).pin(config));
  }
  call.launch(stream, grid_of);
  arguments.hand_back(stream);
  return chosen;
}

std::vector<std::string> parameter_names(const Kernel& kernel) {
  std::vector<std::string> names;
  for (const Parameter& parameter : kernel.parameters()) names.push_back(parameter.name);
  return names;
}

const Submodule kTileC("tile_c", [](nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("name", &Kernel::name)
      .def_prop_ro("parameter_names", parameter_names)
      .def("launch", launch, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("make_kernel", make_kernel, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg());
});

}  // namespace
}  // namespace tw::python
