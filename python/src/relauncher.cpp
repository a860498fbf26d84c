// `CompiledKernel.run`: a kernel whose constants and options are fixed, launched as Triton's own launchers are.
#include "launch.hpp"
#include "runner.hpp"
#include "runtime/compile/parallel.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

Stream stream_at(nb::handle address, Device device) {
  std::uintptr_t bits = 0;
  if (!nb::try_cast(address, bits))
    refuse("'stream' must be the address of a CUDA stream, not {}", nb::repr(address).c_str());
  if (!device.uses_host_memory()) return {device, reinterpret_cast<void*>(bits)};
  if (bits != 0) refuse("'stream' is {:#x}, but the launch is on {}, which has no streams", bits, device.name());
  return device;
}

class Relauncher {
 public:
  /// `constants` has, by position, the values that replace a launch's. The caller keeps them and the binding alive.
  Relauncher(const Launch& launch, nb::handle binding, const nb::dict& constants)
      : translate_(nb::object(binding.attr("translate"))),
        kernel_(launch.call.kernel()),
        constants_(kernel_.parameters().size()) {
    for (const auto& [position, value] : constants) constants_.at(nb::cast<std::size_t>(position)) = value;
  }

  /// (x, y, z, stream, five that only Triton needs, every argument of the kernel...).
  void operator()(const nb::args& given) {
    constexpr std::size_t kFirstArgument = 9;
    const std::span<const Parameter> parameters = kernel_.parameters();
    if (given.size() != kFirstArgument + parameters.size()) {
      refuse("{} takes {} arguments, not {}", kernel_.name(), parameters.size(),
             given.size() - std::min(given.size(), kFirstArgument));
    }
    Arguments arguments(translate_, parameters.size());
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const Parameter& parameter = parameters[index];
      const nb::handle value = constants_[index] ? constants_[index] : given[kFirstArgument + index];
      if (parameter.kind == Parameter::Kind::Pointer && !constants_[index]) {
        arguments.add_pointer(value, parameter.name, *parameter.dtype);
      } else {
        arguments.add(value, parameter.name, parameter.kind == Parameter::Kind::Constant);
      }
    }
    const Grid grid = to_grid(nb::steal(PyTuple_GetSlice(given.ptr(), 0, 3)));
    const Stream current = arguments.finish();
    const Stream chosen = given[3].is_none() ? current : stream_at(given[3], current.device());
    if (chosen.native() != current.native()) {
      // A framework that hides its streams has ordered its work before the current one only.
      const WithoutGil released;
      arguments.hand_back(current);
    }
    runner_.run(kernel_, arguments, chosen, &grid);
  }

 private:
  nb::handle translate_;
  Kernel kernel_;
  std::vector<nb::handle> constants_;
  Runner runner_;
};

/// An audit hook in Python would be called for every id() and import of the process. It stays until the process ends.
void call_before_environment_changes(nb::callable function) {
  const auto hook = [](const char* event, PyObject*, void* callable) {
    if (std::string_view(event) != "os.putenv" && std::string_view(event) != "os.unsetenv") return 0;
    return nb::steal(PyObject_CallNoArgs(static_cast<PyObject*>(callable))).is_valid() ? 0 : -1;
  };
  if (PySys_AddAuditHook(hook, function.release().ptr()) != 0) throw nb::python_error();
}

const Submodule kCompiled("compiled", [](nb::module_& module) {
  nb::class_<Relauncher>(module, "Relauncher")
      .def(nb::init<const Launch&, nb::handle, const nb::dict&>())
      .def("__call__", &Relauncher::operator());
  module.def("call_before_environment_changes", call_before_environment_changes);
  module.def("parallel_jobs", runtime::parallel_jobs);
  module.def(
      "sides_of",
      [](nb::handle given) {
        const Grid grid = to_grid(given);
        return nb::make_tuple(grid.x, grid.y, grid.z);
      },
      nb::arg().none());
});

}  // namespace
}  // namespace tw::python
