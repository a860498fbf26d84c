// The launch of a @jit function.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "front/triton/knobs.hpp"
#include "front/triton/natives.hpp"
#include "launch.hpp"
#include "python_host.hpp"
#include "runner.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/triton_settings.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

using runtime::Access;

struct Hints {
  int num_warps = 0;
  int num_stages = 0;
  int schedule = 0;
  bool cooperative = false;
  std::vector<std::string> constant_tensors;
  runtime::TritonSettings settings;
  const runtime::ContextState* context = &runtime::current_context();

  bool operator==(const Hints&) const = default;
};

/// The values of `OPTIONS` in _config.py.
enum class Option {
  Ignored,
  NumWarps,
  NumStages,
  FuseMultiplyAdd,
  Cooperative,
  Debug,
  PtxOptions,
  Schedule,
  ConstantTensors
};

int hint_of(nb::handle value, nb::handle name) {
  static constinit FromPackage unstated("_config", "Unstated");
  if (value.is_none() || value.type().is(unstated.get())) return 0;
  const long hint = PyLong_AsLong(value.ptr());
  if (hint >= 0 && hint <= INT32_MAX) return static_cast<int>(hint);
  PyErr_Clear();
  refuse("{} is {}, but must be a positive integer", nb::str(name).c_str(), nb::repr(value).c_str());
}

std::vector<std::string> names_in(nb::handle value, nb::handle option) {
  std::vector<std::string> names;
  if (!value.is_none() && !nb::try_cast(value, names))
    refuse("{} is {}, but must be a list of parameters' names", nb::str(option).c_str(), nb::repr(value).c_str());
  return names;
}

/// The others of ptxas change only speed, or what it reports.
void check_ptx_options(nb::handle value) {
  if (std::string_view(nb::str(value).c_str()).find("fmad") == std::string_view::npos) return;
  refuse("ptx_options is {}, but is not passed on: use enable_fp_fusion", nb::repr(value).c_str());
}

/// One function, as it stands with the values that its globals have now. Its `Binding` in _jit.py owns it.
class Launcher {
 public:
  Launcher(nb::handle binding, const std::string& name, const std::string& expression, nb::dict options, bool debug)
      : binding_(binding),
        translate_(nb::object(binding.attr("translate"))),
        defaults_(nb::object(binding.attr("defaults"))),
        compiled_(nb::object(binding.attr("compiled"))),
        debug_(debug),
        may_interpret_(nb::cast<bool>(binding.attr("kernel").attr("may_interpret"))),
        options_(std::move(options)),
        module_(module_of(binding.attr("translator"), name, expression)),
        first_(module_.kernel(name)),
        kernels_{{Hints(), first_}} {
    for (const Parameter& parameter : parameters()) {
      names_.push_back(nb::steal(PyUnicode_InternFromString(parameter.name.c_str())));
      positions_[names_.back()] = names_.size() - 1;
    }
  }

  /// Returns the CompiledKernel.
  nb::object launch(const nb::tuple& positional, const nb::dict& named, nb::handle grid, bool only_compile) {
    const Values values = match(positional, named);
    Arguments arguments = convert(values);
    const Stream stream = arguments.finish();
    const Grid size = only_compile ? Grid(0) : grid_for(grid, values, named);
    const Kernel kernel = kernel_for(values.hints);
    const nb::int_ key(
        reinterpret_cast<std::uintptr_t>(&runner_.run(kernel, arguments, stream, only_compile ? nullptr : &size)));
    if (PyObject* known = PyDict_GetItem(compiled_.ptr(), key.ptr())) return nb::borrow(known);
    return binding_.attr("remember")(key, Launch{kernel.bind(arguments.args()), stream, size}, by_name(values, named));
  }

  Launch plan(const nb::tuple& positional, const nb::dict& named, nb::handle grid) {
    const Values values = match(positional, named);
    Arguments arguments = convert(values);
    const Stream stream = arguments.finish();
    Launch planned{kernel_for(values.hints).bind(arguments.args()), stream, grid_for(grid, values, named)};
    const WithoutGil released;
    try {
      if (arguments.has_read_only()) arguments.check_writes(planned.call);
    } catch (const KernelError&) {
      // The tuner meets it again, and passes over this candidate.
    }
    return planned;
  }

 private:
  struct Values {
    std::vector<nb::handle> of_parameters;
    Hints hints;
  };

  static Module module_of(nb::handle translator, const std::string& name, const std::string& expression) {
    const triton::Unit unit(std::make_shared<const PythonHost>(translator));
    return Access::module(std::make_shared<const Access::ModuleState>(Access::ModuleState{
        .source = {"<python>"}, .python = unit.with_bindings({{name, Constant::expression(expression)}})}));
  }

  std::span<const Parameter> parameters() const { return first_.parameters(); }

  Kernel kernel_for(const Hints& hints) {
    for (const auto& [its_hints, kernel] : kernels_) {
      if (its_hints == hints) return kernel;
    }
    if (std::erase_if(kernels_, [](const auto& one) { return one.first.context->is_closed(); }) > 0) {
      runner_ = {};
      PyDict_Clear(compiled_.ptr());
    }
    KernelOptions options{.num_warps = hints.num_warps,
                          .num_stages = hints.num_stages,
                          .cooperative = hints.cooperative,
                          .schedule = hints.schedule,
                          .constant_tensors = hints.constant_tensors};
    hints.settings.apply_to(options);
    // Making it runs Python, and so other threads.
    const Kernel made = module_.kernel(first_.name(), options);
    kernels_.emplace_back(hints, made);
    return made;
  }

  Values match(const nb::tuple& positional, const nb::dict& named) const {
    const runtime::Signature& signature = Access::state(first_).signature();
    signature.check_count(positional.size());
    Values values{std::vector<nb::handle>(names_.size())};
    values.hints.settings = runtime::TritonSettings::from_environment();
    values.hints.settings.interprets &= may_interpret_;
    const bool always_debugs = std::exchange(values.hints.settings.debug, debug_);
    std::copy(positional.begin(), positional.end(), values.of_parameters.begin());
    for (const auto& [name, value] : named) {
      PyObject* position = PyDict_GetItem(positions_.ptr(), name.ptr());
      const bool is_option = take_option(name, value, position != nullptr, values.hints);
      if (position != nullptr) {
        const int index = nb::cast<int>(nb::handle(position));
        if (values.of_parameters[index]) signature.reject(index, "it is given twice");
        values.of_parameters[index] = value;
      } else if (!is_option) {
        signature.index_of(nb::str(name).c_str());
      }
    }
    for (int index = 0; index < count(names_); ++index) {
      nb::handle& value = values.of_parameters[index];
      if (!value) value = PyDict_GetItem(defaults_.ptr(), names_[index].ptr());
      if (!value) signature.reject_missing(index);
    }
    values.hints.settings.debug |= always_debugs;
    return values;
  }

  bool take_option(nb::handle name, nb::handle value, bool is_parameter, Hints& hints) const {
    PyObject* option = PyDict_GetItem(options_.ptr(), name.ptr());
    if (option == nullptr) return false;
    // A parameter of the same name may be anything, such as a buffer called `debug`.
    const auto take_flag = [&](bool& flag) {
      if (is_parameter ? PyBool_Check(value.ptr()) : !value.is_none()) flag = static_cast<bool>(nb::bool_(value));
    };
    switch (static_cast<Option>(PyLong_AsLong(option))) {
      case Option::NumWarps: hints.num_warps = hint_of(value, name); break;
      case Option::NumStages: hints.num_stages = hint_of(value, name); break;
      case Option::FuseMultiplyAdd: take_flag(hints.settings.fuse_multiply_add); break;
      case Option::Cooperative: take_flag(hints.cooperative); break;
      case Option::Debug: take_flag(hints.settings.debug); break;
      case Option::PtxOptions: check_ptx_options(value); break;
      case Option::Schedule: hints.schedule = hint_of(value, name); break;
      case Option::ConstantTensors:
        if (!is_parameter) hints.constant_tensors = names_in(value, name);
        break;
      case Option::Ignored: break;
    }
    return true;
  }

  Arguments convert(const Values& values) const {
    const std::span<const Parameter> all = parameters();
    Arguments arguments(translate_, all.size());
    for (int index = 0; index < count(all); ++index) {
      arguments.add(values.of_parameters[index], all[index].name, all[index].kind == Parameter::Kind::Constant);
    }
    return arguments;
  }

  nb::dict by_name(const Values& values, const nb::dict& named) const {
    auto all = nb::steal<nb::dict>(PyDict_Copy(named.ptr()));
    for (int index = 0; index < count(names_); ++index) all[names_[index]] = values.of_parameters[index];
    return all;
  }

  Grid grid_for(nb::handle grid, const Values& values, const nb::dict& named) const {
    return PyCallable_Check(grid.ptr()) != 0 ? to_grid(grid(by_name(values, named))) : to_grid(grid);
  }

  // The binding holds these for as long as it holds this.
  nb::handle binding_;
  nb::handle translate_;
  nb::handle defaults_;
  nb::handle compiled_;

  bool debug_;  ///< For a launch that does not say.
  bool may_interpret_;
  nb::dict options_;
  std::vector<nb::object> names_;
  nb::dict positions_;
  Module module_;
  Runner runner_;
  Kernel first_;
  std::vector<std::pair<Hints, Kernel>> kernels_;  ///< The GIL guards it.
};

nb::list dialect_names() {
  nb::list names;
  for (const auto& [name, native] : triton::natives()) names.append(to_str(name));
  return names;
}

const Submodule kJit("jit", [](nb::module_& module) {
  nb::class_<Launch>(module, "Launch")
      .def("inspect", inspect, nb::arg("arch").none() = nb::none())
      .def("compile_ahead", compile_ahead)
      .def("effects", effects_of)
      .def_prop_ro("has_programs",
                   [](const Launch& launch) { return launch.grid.x != 0 && launch.grid.y != 0 && launch.grid.z != 0; });
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<nb::handle, const std::string&, const std::string&, nb::dict, bool>())
      .def("launch", &Launcher::launch, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("plan", &Launcher::plan, nb::arg(), nb::arg(), nb::arg().none());
  module.def("dialect_names", dialect_names);
  module.def("reported_version", triton::reported_version);
});

}  // namespace

nb::object launch_with(nb::handle launcher, const nb::tuple& positional, const nb::dict& named, nb::handle grid) {
  return nb::cast<Launcher&>(launcher).launch(positional, named, grid, false);
}

}  // namespace tw::python
