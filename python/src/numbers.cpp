#include "numbers.hpp"

#include "runtime/report.hpp"

namespace tw::python {

std::optional<Constant> to_number(nb::handle object, std::string_view name) {
  PyObject* raw = object.ptr();
  if (PyBool_Check(raw)) return Constant(raw == Py_True);
  if (PyFloat_Check(raw)) return Constant(PyFloat_AS_DOUBLE(raw));
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow != 0) runtime::refuse("'{}' is an integer that does not fit i64", name);
    return Constant(value);
  }
  static constinit FromPackage plain_number("_dtypes", "plain_number");
  const nb::object plain = plain_number(object);
  return plain.is_none() ? std::nullopt : to_number(plain, name);
}

}  // namespace tw::python
