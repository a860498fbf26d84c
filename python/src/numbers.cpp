#include "numbers.hpp"

#include "support/report.hpp"

namespace tw::python {

std::optional<Operand> to_number(nb::handle object, std::string_view name) {
  PyObject* raw = object.ptr();
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow == 0) return value;
    std::uint64_t wide = 0;
    if (!nb::try_cast(object, wide)) refuse("'{}' is an integer that does not fit i64 or u64", name);
    return wide;
  }
  static constinit FromPackage plain_number("_dtypes", "plain_number");
  const nb::object plain = plain_number(object);
  return plain.is_none() ? std::nullopt : to_number(plain, name);
}

}  // namespace tw::python
