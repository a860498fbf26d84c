#include "arguments.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "analysis/effects.hpp"
#include "runtime/access.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "support/bits.hpp"
#include "support/report.hpp"

namespace tw::python {

using runtime::Access;

namespace {

Arg integer_arg(nb::handle value, std::string_view name, bool is_constexpr) {
  int overflow = 0;
  const long long narrow = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (overflow == 0) return narrow;
  if (is_constexpr) return Constant::expression(nb::str(nb::int_(value)).c_str());
  std::uint64_t wide = 0;
  if (!nb::try_cast(value, wide)) refuse("'{}' is an integer that does not fit 64 bits", name);
  return wide;
}

Dims to_dims(nb::handle values, std::string_view name) {
  std::vector<std::int64_t> dims;
  if (!nb::try_cast(values, dims)) refuse("the shape, strides and block shape of '{}' must be integers", name);
  return dims;
}

/// With elements of another size, it covers the same bytes in one axis.
Arg reinterpreted(const TensorView& base, DType dtype) {
  if (dtype == base.dtype()) return base;
  if (size_of(dtype) == size_of(base.dtype()))
    return TensorView(base.device(), base.data(), dtype, base.shape(), base.strides());
  const Arg whole = base;
  if (Access::first_byte(whole) != Access::bits(whole)) return Access::pointer(dtype, Access::bits(whole));
  const auto bytes = static_cast<std::int64_t>(Access::end_byte(whole) - Access::first_byte(whole));
  return TensorView(base.device(), base.data(), dtype, {ceil_div<std::int64_t>(bytes, size_of(dtype))});
}

/// A GPU can take a host tensor that is empty, or in pinned memory.
Arg seen_from(Device gpu, const Arg& arg, const std::vector<nb::object>& kept) {
  if (Access::kind(arg) != Access::ArgKind::Tensor || !Access::device(Access::backend(arg)).uses_host_memory())
    return arg;
  static constinit FromPackage is_pinned("_frameworks", "is_pinned_at");
  const bool is_empty = Access::first_byte(arg) == Access::end_byte(arg);
  const auto holds_it = [&](const nb::object& tensor) { return is_pinned(tensor, Access::bits(arg)).is(Py_True); };
  if (!is_empty && std::none_of(kept.begin(), kept.end(), holds_it)) return arg;
  const DType dtype = *Access::dtype(arg);
  const auto size = static_cast<std::int64_t>(Access::end_byte(arg) - Access::first_byte(arg)) / size_of(dtype);
  return TensorView(gpu, reinterpret_cast<void*>(Access::bits(arg)), dtype, {size});
}

}  // namespace

void Arguments::add(nb::handle value, std::string_view name, bool is_constexpr) {
  args_.push_back(convert(value, name, is_constexpr));
}

void Arguments::add_pointer(nb::handle value, std::string_view name, DType pointee) {
  if (PyLong_Check(value.ptr())) return add(Access::pointer(pointee, nb::cast<std::uintptr_t>(value)));
  const Framework* framework = Framework::of(value);
  add(framework != nullptr ? reinterpreted(borrow(*framework, value, name), pointee) : convert(value, name, false));
}

Arg Arguments::convert(nb::handle value, std::string_view name, bool is_constexpr) {
  PyObject* raw = value.ptr();
  if (PyLong_Check(raw)) return PyBool_Check(raw) ? Arg(raw == Py_True) : integer_arg(value, name, is_constexpr);
  if (value.is_none()) return nullptr;
  if (const Framework* framework = Framework::of(value)) return borrow(*framework, value, name);
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyUnicode_Check(raw)) return nb::cast<std::string>(value);
  if (PyTuple_CheckExact(raw)) return convert_tuple(value, name, is_constexpr);
  return convert_other(value, name, is_constexpr);
}

Arg Arguments::convert_tuple(nb::handle value, std::string_view name, bool is_constexpr) {
  if (Py_EnterRecursiveCall(" in a kernel's argument") != 0) throw nb::python_error();
  const std::unique_ptr<void, void (*)(void*)> leave(this, [](void*) { Py_LeaveRecursiveCall(); });
  std::vector<Arg> items;
  for (const nb::handle item : value)
    items.push_back(convert(item, fmt::format("{}_{}", name, items.size()), is_constexpr));
  return Arg::tuple(std::move(items));
}

Arg Arguments::convert_other(nb::handle value, std::string_view name, bool is_constexpr) {
  const nb::object answer = translate_(value, to_str(name), is_constexpr);
  const auto part = [&](int index) -> nb::object { return answer[index]; };
  const std::string kind = nb::cast<std::string>(part(0));
  if (kind == "value") return convert(part(1), name, is_constexpr);
  if (kind == "type") return to_dtype(part(1), name);
  if (kind == "expression") return Constant::expression(nb::cast<std::string>(part(1)));
  if (kind == "pointer") {
    if (const Framework* framework = Framework::of(part(3))) borrow(*framework, part(3), name);
    return Access::pointer(to_dtype(part(1), name), nb::cast<std::uintptr_t>(part(2)));
  }
  if (kind == "stand-in") {
    return TensorView(Device::host(), reinterpret_cast<void*>(nb::cast<std::uintptr_t>(part(2))),
                      to_dtype(part(1), name), {1});
  }
  if (kind == "reinterpreted")
    return reinterpreted(borrow(Framework::required(part(1), name), part(1), name), to_dtype(part(2), name));
  const TensorView base = borrow(Framework::required(part(1), name), part(1), fmt::format("{}_0", name));
  const TensorView described(base.device(), base.data(), base.dtype(), to_dims(part(2), name), to_dims(part(3), name));
  return Arg::descriptor(described, to_dims(part(4), name), part(5).is(Py_True));
}

TensorView Arguments::borrow(const Framework& framework, nb::handle tensor, std::string_view name) {
  if (!is_untraced_) is_untraced_ = framework.require_untraced(name);
  Borrowed borrowed = framework.borrow(tensor, name, Framework::Axes::Any);
  const Device device = borrowed.view.device();
  const bool is_on_host = device.uses_host_memory();
  if (borrowed.view.dtype() == cf32 || borrowed.view.dtype() == cf64) {
    refuse("'{}' is complex, and a kernel takes only real tensors: pass a real view of it", name);
  }
  if (!device_ || (!is_on_host && device_->uses_host_memory())) {
    device_ = device;
    framework_ = &framework;
  }
  if (borrowed.is_read_only) read_only_.emplace_back(name);
  if (borrowed.capsule) kept_.push_back(std::move(borrowed.capsule));
  if (is_on_host) kept_.push_back(nb::borrow(tensor));
  return borrowed.view;
}

Stream Arguments::finish(std::optional<Device> device) {
  if (framework_ == nullptr) return ambient_stream(device);
  const Device chosen = device.value_or(*device_);
  if (!chosen.uses_host_memory() && !kept_.empty()) {
    for (Arg& arg : args_) arg = seen_from(chosen, arg, kept_);
  }
  return framework_->current_stream(chosen);
}

void Arguments::check_writes(const Call& call) const {
  const runtime::BoundProgram bound(call);
  const ir::Function& function = bound.program().lowered();
  const analysis::MemoryEffects effects = analysis::memory_effects(function);
  for (int param = 0; param < count(function.params); ++param) {
    const std::string& name = function.params[param].name;
    if (effects.of_params[param].writes && std::find(read_only_.begin(), read_only_.end(), name) != read_only_.end()) {
      refuse("argument '{}' of {}: the tensor is read-only, but the kernel writes it", name, function.name);
    }
  }
}

Grid to_grid(nb::handle grid) {
  const bool is_sequence = PyTuple_Check(grid.ptr()) || PyList_Check(grid.ptr());
  Py_ssize_t axes = is_sequence ? PySequence_Fast_GET_SIZE(grid.ptr()) : 0;
  // Triton reads only three sides. A further one of 1 loses no program.
  while (axes > 3 && nb::object(grid[axes - 1]).equal(nb::int_(1))) --axes;
  if (axes < 1 || axes > 3) refuse("a grid is a tuple of one to three integers, not {}", nb::repr(grid).c_str());
  std::array<std::int64_t, 3> sides{1, 1, 1};
  for (Py_ssize_t axis = 0; axis < axes; ++axis) {
    sides[axis] = PyLong_AsLongLong(nb::object(grid[axis]).ptr());
    if (sides[axis] != -1 || PyErr_Occurred() == nullptr) continue;
    PyErr_Clear();
    refuse("the sides of a grid are integers below 2^31, not {}", nb::repr(grid).c_str());
  }
  return {sides[0], sides[1], sides[2]};
}

std::optional<Device> to_device(nb::handle name) {
  if (name.is_none()) return std::nullopt;
  const std::string text = nb::str(name).c_str();
  return text == "host" ? Device::host() : Device::named(text);
}

Stream ambient_stream(std::optional<Device> device) {
  static constinit FromPackage current_device("_frameworks", "current_device");
  static constinit FromPackage current_stream("_frameworks", "current_stream");
  if (!device) device = to_device(current_device());
  if (device->uses_host_memory()) return *device;
  const auto stream = nb::cast<std::uintptr_t>(current_stream(Access::backend(*device).traits.memory));
  return {*device, reinterpret_cast<void*>(stream)};
}

}  // namespace tw::python
