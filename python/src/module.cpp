#include "module.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <vector>

#include "runtime/messages/unheard.hpp"
#include "support/interrupts.hpp"
#include "tilewright/prints.hpp"
#include "tilewright/tuning.hpp"
#include "tilewright/warnings.hpp"

namespace tw::python {
namespace {

std::vector<std::pair<const char*, Submodule::Define*>>& submodules() {
  static std::vector<std::pair<const char*, Submodule::Define*>> all;
  return all;
}

template <class... Details>
void raise(const char* name, const Error& error, const Details&... details) {
  const nb::object type = nb::module_::import_("tilewright.errors").attr(name);
  PyErr_SetObject(type.ptr(), type(to_str(error.what()), details...).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // The unwinding that ends a daemon thread is no C++ exception.
  if (!thrown) wait_for_exit();
  try {
    std::rethrow_exception(thrown);
  } catch (const OutOfResources& error) {
    const nb::object type = nb::module_::import_("tilewright.errors").attr("OutOfResources");
    const nb::object made = type(error.required(), error.limit(), to_str(error.resource()), to_str(error.what()),
                                 to_str(error.file()), error.line(), error.column());
    PyErr_SetObject(type.ptr(), made.ptr());
  } catch (const KernelError& error) {
    raise("KernelError", error, to_str(error.file()), error.line(), error.column());
  } catch (const CallError& error) {
    raise("CallError", error);
  } catch (const BackendError& error) {
    raise("BackendError", error);
  } catch (const Error& error) {
    raise("InternalError", error);
  }
}

/// The library may call from any thread and under its own locks, so no caller may hold the GIL while it compiles.
auto forward_to(const char* name) {
  return [function = FromPackage("errors", name).get()](std::string_view text) {
    const WithGil gil;
    try {
      unless_exiting([&] { function(to_str(text)); });
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(function);
    }
  };
}

/// Python runs its handlers of signals on the main thread only, and this does nothing on the others.
void check_signals() {
  if (PyGILState_GetThisThreadState() == nullptr) return;
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void forward_messages() {
  set_interrupt_check(check_signals);
  set_warning_handler(forward_to("_warn"));
  set_print_handler(forward_to("_print"));
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    set_interrupt_check(nullptr);
    const WithoutGil released;
    // An exception from here would leave the exit status at 0. This runs once Python has finished everything else.
    if (runtime::report_at_exit()) Py_AtExit([] { std::exit(EXIT_FAILURE); });
    set_warning_handler(nullptr);
    set_print_handler(nullptr);
  }));
}

}  // namespace

Submodule::Submodule(const char* name, Define* define) { submodules().emplace_back(name, define); }

nb::handle FromPackage::get() const {
  if (found_ == nullptr)
    found_ = nb::getattr(nb::module_::import_(fmt::format("tilewright.{}", module_).c_str()), name_).release().ptr();
  return found_;
}

std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

}  // namespace tw::python

NB_MODULE(_core, module) {
  using namespace tw::python;
  // Kernels live in module globals and caches, which Python need not clear before it exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  forward_messages();
  module.attr("version") = TILEWRIGHT_VERSION;
  for (const auto& [name, define] : submodules()) {
    nb::module_ submodule = module.def_submodule(name);
    define(submodule);
  }
}
