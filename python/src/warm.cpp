// `kernel[grid](...)`. It means `kernel.run(..., grid=grid, warmup=False)`; but where that method is the package's own
// and has nothing new to find out, its work is done here with no Python frame.
#include "launch.hpp"
#include "tilewright/tuning.hpp"
#include "watches.hpp"

namespace tw::python {
namespace {

/// Interned, so that looking it up compares only addresses.
class Name {
 public:
  constexpr Name(const char* text) : text_(text) {}
  PyObject* get() const { return interned_ != nullptr ? interned_ : interned_ = PyUnicode_InternFromString(text_); }
  nb::object of(nb::handle object) const { return nb::getattr(object, nb::handle(get())); }

 private:
  const char* text_;
  mutable PyObject* interned_ = nullptr;
};

constinit Name kRun("run"), kBinding("_binding"), kHooks("pre_run_hooks"), kWatches("watches"), kLauncher("launcher");
constinit Name kFn("fn"), kArgNames("arg_names"), kKeys("keys"), kCache("cache"), kConfigs("configs"),
    kBestConfig("best_config");
constinit Name kKwargs("kwargs"), kPreHook("pre_hook"), kNumWarps("num_warps"), kNumStages("num_stages"),
    kNumCtas("num_ctas"), kMaxnreg("maxnreg"), kDtype("dtype"), kBase("base");

constinit FromPackage jit_run("_jit", "OWN_RUN"), autotuner_run("_autotuner", "OWN_RUN"),
    dtype_texts("_autotuner", "DTYPE_TEXTS");
constinit FromPackage config_class("_config", "Config"), descriptor_class("_wrappers", "TensorDescriptor");

/// An autotuner's key, laid out as Triton's since subclasses fill the cache themselves: the values that `keys` names,
/// and then the type of each tensor, as text.
nb::tuple key_of(nb::handle tuner, const nb::tuple& positional, const nb::dict& named) {
  nb::list key;
  const nb::object names = kArgNames.of(tuner);
  for (const nb::handle name : kKeys.of(tuner)) {
    if (PyObject* value = PyDict_GetItem(named.ptr(), name.ptr())) {
      key.append(nb::handle(value));
    } else if (const Py_ssize_t at = PySequence_Index(names.ptr(), name.ptr()); at < 0) {
      PyErr_Clear();
    } else if (static_cast<std::size_t>(at) < positional.size()) {
      key.append(positional[at]);
    }
  }
  const auto add_type = [&](nb::handle value) {
    if (PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr()) || value.is_none()) return;
    const nb::object holder = value.type().is(descriptor_class.get()) ? kBase.of(value) : nb::borrow(value);
    const nb::object dtype = nb::getattr(holder, nb::handle(kDtype.get()), nb::none());
    if (!dtype.is_none()) key.append(dtype_texts.get()[dtype]);
  };
  for (const nb::handle value : positional) add_type(value);
  for (const auto& [name, value] : named) add_type(value);
  return nb::tuple(key);
}

nb::object run(nb::handle kernel, nb::handle grid, const nb::tuple& positional, const nb::dict& named);

// These two give null where the method is needed.

nb::object run_compiled(nb::handle kernel, nb::handle grid, const nb::tuple& positional, const nb::dict& named) {
  const nb::object binding = kBinding.of(kernel);
  if (binding.is_none() || nb::len(kHooks.of(kernel)) > 0) return {};
  if (!are_unchanged(nb::borrow<nb::list>(kWatches.of(binding)))) return {};
  return launch_with(kLauncher.of(binding), positional, named, grid);
}

nb::object chosen_config(nb::handle tuner, const nb::tuple& positional, const nb::dict& named) {
  const nb::object configs = kConfigs.of(tuner);
  if (nb::len(configs) == 1) return configs[0];
  const nb::object cache = kCache.of(tuner);
  return PyDict_CheckExact(cache.ptr())
             ? nb::borrow(PyDict_GetItem(cache.ptr(), key_of(tuner, positional, named).ptr()))
             : nb::object();
}

nb::object run_tuned(nb::handle tuner, nb::handle grid, const nb::tuple& positional, const nb::dict& named) {
  const nb::object config = chosen_config(tuner, positional, named);
  if (!config || !config.type().is(config_class.get())) return {};
  if (!kPreHook.of(config).is_none() || !kMaxnreg.of(config).is_none()) return {};
  nb::dict all;
  if (PyDict_Update(all.ptr(), kKwargs.of(config).ptr()) != 0) throw nb::python_error();
  const std::size_t expected = all.size() + named.size() + 3;
  for (const Name* hint : {&kNumWarps, &kNumStages, &kNumCtas}) all[nb::handle(hint->get())] = hint->of(config);
  if (PyDict_Update(all.ptr(), named.ptr()) != 0) throw nb::python_error();
  // A name that is given twice takes a decision.
  if (all.size() != expected) return {};
  nb::setattr(tuner, nb::handle(kBestConfig.get()), config);
  try {
    return run(kFn.of(tuner), grid, positional, all);
  } catch (const OutOfResources&) {
    return {};
  } catch (const nb::python_error& error) {
    if (error.matches(nb::module_::import_("tilewright.errors").attr("OutOfResources"))) return {};
    throw;
  }
}

nb::object run(nb::handle kernel, nb::handle grid, const nb::tuple& positional, const nb::dict& named) {
  const nb::object method = kRun.of(kernel);
  const bool is_own = PyMethod_Check(method.ptr()) && kernel.is(PyMethod_GET_SELF(method.ptr()));
  const nb::handle function = is_own ? PyMethod_GET_FUNCTION(method.ptr()) : nullptr;
  nb::object result;
  if (function.is(jit_run.get())) result = run_compiled(kernel, grid, positional, named);
  if (function.is(autotuner_run.get())) result = run_tuned(kernel, grid, positional, named);
  return result ? result : method(*positional, nb::arg("grid") = grid, nb::arg("warmup") = false, **named);
}

const Submodule kWarm("warm", [](nb::module_& module) {
  module.def("are_unchanged", are_unchanged);
  module.def("key_of", key_of);
  module.def("launch", [](const nb::tuple& kernel_and_grid, const nb::args& positional, const nb::kwargs& named) {
    return run(kernel_and_grid[0], kernel_and_grid[1], positional, named);
  });
});

}  // namespace
}  // namespace tw::python
