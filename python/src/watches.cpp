#include "watches.hpp"

namespace tw::python {
namespace {

/// A watch is (kind, holder, key, value).
enum class Kind {
  Attribute,  ///< The holder's attribute `key` has the value, which may be ABSENT.
  Item,       ///< Likewise for an item of a dict.
  Contents,   ///< The value is what `contents_of` gave for the holder.
  Calls,      ///< The key is a list of watches. If it is empty, or one has changed, the value is called for the answer.
};

constinit FromPackage absent("_watches", "ABSENT"), contents_of("_watches", "contents_of"),
    are_alike("_likeness", "are_alike");

bool is_alike(PyObject* now, PyObject* before) {
  if (now == before) return true;
  if (now == nullptr) return before == absent.get().ptr();
  if (Py_TYPE(now) != Py_TYPE(before)) return false;
  // Each look at an attribute may make such an object anew.
  if (PyMethod_Check(now) || PyCFunction_Check(now) || PyLong_CheckExact(now) || PyUnicode_CheckExact(now))
    return nb::handle(now).equal(nb::handle(before));
  return are_alike(nb::borrow(now), nb::handle(before)).is(Py_True);
}

bool has_attribute(PyObject* holder, PyObject* name, PyObject* before) {
  const nb::object now = nb::steal(PyObject_GetAttr(holder, name));
  if (!now) {
    if (PyErr_ExceptionMatches(PyExc_AttributeError) == 0) throw nb::python_error();
    PyErr_Clear();
  }
  return is_alike(now.ptr(), before);
}

bool has_contents(PyObject* holder, PyObject* before) {
  const Py_ssize_t size = PyList_GET_SIZE(before);
  if (PyDict_CheckExact(holder)) {
    Py_ssize_t position = 0;
    Py_ssize_t at = 0;
    for (PyObject *key = nullptr, *value = nullptr; PyDict_Next(holder, &position, &key, &value) != 0; at += 2) {
      const nb::object kept = nb::borrow(value);
      if (at == size || !is_alike(key, PyList_GET_ITEM(before, at))) return false;
      if (!is_alike(value, PyList_GET_ITEM(before, at + 1))) return false;
    }
    return at == size;
  }
  nb::object items = nb::borrow(holder);
  if (!PyList_CheckExact(holder)) items = PyDict_Check(holder) ? contents_of(items) : nb::list(items);
  for (Py_ssize_t at = 0; PyList_GET_SIZE(items.ptr()) == size; ++at) {
    if (at == size) return true;
    if (!is_alike(PyList_GET_ITEM(items.ptr(), at), PyList_GET_ITEM(before, at))) break;
  }
  return false;
}

bool holds(const nb::object& watch) {
  const auto part = [&](int place) { return PyTuple_GET_ITEM(watch.ptr(), place); };
  switch (static_cast<Kind>(PyLong_AsLong(part(0)))) {
    case Kind::Attribute: return has_attribute(part(1), part(2), part(3));
    case Kind::Item: return is_alike(PyDict_GetItemWithError(part(1), part(2)), part(3));
    case Kind::Contents: return has_contents(part(1), part(3));
    case Kind::Calls: break;
  }
  const auto inputs = nb::borrow<nb::list>(part(2));
  return (inputs.size() > 0 && are_unchanged(inputs)) || nb::handle(part(3))().is(Py_True);
}

}  // namespace

bool are_unchanged(const nb::list& watches) {
  try {
    for (std::size_t index = 0; index < watches.size(); ++index) {
      if (!holds(watches[index])) return false;
    }
    return true;
  } catch (const nb::python_error& error) {
    // The compile that follows meets the error again, and gives it a place in the kernel.
    if (error.matches(PyExc_Exception)) return false;
    throw;
  }
}

}  // namespace tw::python
