// What PyTorch has to do with a call of an operator. Every eager call asks, so this is not left to Python.
#include "framework.hpp"

namespace tw::python {
namespace {

/// The values in ops/_operator.py.
constexpr int kGradients = 1;
constexpr int kDispatcher = 2;
constexpr int kAutocast = 4;

/// The items of `PyTorch.concerns` in _frameworks.py.
enum Item {
  kIsSubclass,
  kRequiresGrad,
  kIsMeta,
  kIsGradEnabled,
  kIsTracing,
  kIsTransformed,
  kIsCasting,
  kFlags,
  kModeFlag
};

class Inquiry {
 public:
  /// An operator's arguments hold tensors at most this deep: in the tuples of a list in a dict.
  void visit(nb::handle value, int depth = 3) {
    PyObject* raw = value.ptr();
    if (raw == Py_None || PyLong_CheckExact(raw) || PyFloat_CheckExact(raw) || PyUnicode_CheckExact(raw)) return;
    if (PyDict_CheckExact(raw)) {
      for (const auto& [key, item] : nb::borrow<nb::dict>(value)) descend(item, depth);
    } else if (PyTuple_Check(raw) || PyList_Check(raw)) {
      for (const nb::handle item : value) descend(item, depth);
    } else if (const Framework* framework = Framework::of(value);
               framework != nullptr && !framework->concerns().is_none()) {
      visit_tensor(value, framework->concerns());
    }
  }

  int answer() const {
    if (!torch_) return 0;
    const bool is_seen = is_opaque_ || holds(kIsTracing) || holds(kIsTransformed) ||
                         PyDict_GetItem(item(kFlags), item(kModeFlag)) == Py_True;
    return (requires_grad_ && holds(kIsGradEnabled) ? kGradients : 0) | (is_seen ? kDispatcher : 0) |
           (holds(kIsCasting) ? kAutocast : 0);
  }

 private:
  void descend(nb::handle value, int depth) {
    if (depth > 0) visit(value, depth - 1);
  }

  void visit_tensor(nb::handle tensor, nb::handle concerns) {
    const bool is_first = !std::exchange(torch_, concerns);
    is_opaque_ =
        is_opaque_ || item(kIsSubclass) == Py_True || (is_first && nb::getattr(tensor, item(kIsMeta)).is(Py_True));
    requires_grad_ = requires_grad_ || nb::getattr(tensor, item(kRequiresGrad)).is(Py_True);
  }

  PyObject* item(Item which) const { return PyTuple_GET_ITEM(torch_.ptr(), which); }
  bool holds(Item test) const { return nb::handle(item(test))().is(Py_True); }

  nb::handle torch_;
  bool is_opaque_ = false;
  bool requires_grad_ = false;
};

const Submodule kPyTorch("pytorch", [](nb::module_& module) {
  module.def("concerns", [](const nb::args& values) {
    Inquiry inquiry;
    for (const nb::handle value : values) inquiry.visit(value);
    return inquiry.answer();
  });
});

}  // namespace
}  // namespace tw::python
