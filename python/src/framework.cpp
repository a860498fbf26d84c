#include "framework.hpp"

#include <unordered_map>

#include "runtime/access.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

const DLPackExchangeAPI* exchange_api_of(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* header = static_cast<const DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (header != nullptr && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  const auto* api = reinterpret_cast<const DLPackExchangeAPI*>(header);
  return api != nullptr && api->dltensor_from_py_object_no_sync != nullptr ? api : nullptr;
}

DType dtype_of(DLDataType type, std::string_view name) {
  constexpr std::pair<DLDataTypeCode, DType> kTypes[] = {
      {kDLFloat, f32},        {kDLBfloat, bf16}, {kDLFloat, f16}, {kDLInt, i32},  {kDLInt, i64},
      {kDLBool, boolean},     {kDLFloat, f64},   {kDLInt, i8},    {kDLUInt, u8},  {kDLFloat8_e4m3fn, e4m3},
      {kDLFloat8_e5m2, e5m2}, {kDLInt, i16},     {kDLUInt, u16},  {kDLUInt, u32}, {kDLUInt, u64},
      {kDLComplex, cf32},     {kDLComplex, cf64}};
  for (const auto& [code, dtype] : kTypes) {
    if (type.code == code && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  refuse("'{}' has elements of an unsupported type (DLPack's code {}, with {} bits and {} lanes)", name,
         static_cast<int>(type.code), type.bits, type.lanes);
}

Device device_of(const DLTensor& tensor, std::string_view name) {
  const auto [type, index] = tensor.device;
  if (type == kDLCPU || type == kDLCUDAHost) return Device::host();
  if (type == kDLCUDA || type == kDLCUDAManaged) return Device::cuda(index);
  refuse("'{}' is neither in host memory nor on a CUDA GPU (DLPack's device type {})", name, static_cast<int>(type));
}

/// CuPy divides its strides in bytes as if they had no sign, which makes a negative one huge. In bytes it is right
/// again.
std::int64_t stride_of(const DLTensor& tensor, int axis, DType dtype) {
  const std::int64_t bytes = size_of(dtype);
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(tensor.strides[axis]) * bytes) / bytes;
}

/// One axis that runs from the tensor's first element, and one that runs back from it, as far as the tensor reaches.
TensorView span_of(const DLTensor& tensor, Device device, void* data, DType dtype) {
  std::int64_t forward = 1;
  std::int64_t backward = 1;
  std::int64_t size = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; size *= tensor.shape[axis--]) {
    const std::int64_t reach =
        (tensor.shape[axis] - 1) * (tensor.strides != nullptr ? stride_of(tensor, axis, dtype) : size);
    (reach < 0 ? backward : forward) += std::abs(reach);
  }
  return {device, data, dtype, {size == 0 ? 0 : forward, size == 0 ? 0 : backward}, {1, -1}};
}

TensorView view_of(const DLTensor& tensor, DType dtype, std::string_view name, Framework::Axes axes) {
  const auto dims = [&](const std::int64_t* values) { return Dims(std::span(values, tensor.ndim)); };
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  void* data = reinterpret_cast<void*>(address);
  const Device device = device_of(tensor, name);
  if (tensor.ndim < 0 || tensor.ndim > Dims::kMaxRank) {
    if (axes == Framework::Axes::Any) return span_of(tensor, device, data, dtype);
    refuse("'{}' has {} axes, and the most is {}", name, tensor.ndim, Dims::kMaxRank);
  }
  std::array<std::int64_t, Dims::kMaxRank> strides{};
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.ndim; ++axis)
    strides[axis] = stride_of(tensor, axis, dtype);
  const TensorView view = tensor.strides != nullptr
                              ? TensorView(device, data, dtype, dims(tensor.shape), dims(strides.data()))
                              : TensorView(device, data, dtype, dims(tensor.shape));
  if (tensor.data == nullptr && view.size() > 0) refuse("'{}' has no memory of its own", name);
  return view;
}

nb::object new_empty_of(nb::handle type, nb::handle adapter) {
  return nb::cast<bool>(adapter.attr("has_new_empty")) ? nb::getattr(type, "new_empty") : nb::none();
}

/// PyTorch's messages go on with a stack trace.
[[noreturn]] void refuse_export(const nb::python_error& error, std::string_view name) {
  if (!error.matches(PyExc_Exception)) throw error;
  const std::string cause = nb::str(error.value()).c_str();
  refuse("'{}' cannot be used in place: {}", name, cause.substr(0, cause.find('\n')));
}

}  // namespace

Framework::Framework(nb::handle type, nb::handle adapter)
    : adapter_(adapter),
      exchange_(exchange_api_of(type)),
      has_hidden_streams_(nb::cast<bool>(adapter.attr("has_hidden_streams"))),
      is_immutable_(nb::cast<bool>(adapter.attr("is_immutable"))),
      signs_of_tracer_(nb::getattr(adapter, "signs_of_tracer", nb::none()).release()),
      concerns_(nb::getattr(adapter, "concerns", nb::none()).release()),
      forward_mode_(nb::getattr(adapter, "forward_mode", nb::none()).release()),
      is_neg_(nb::getattr(adapter, "is_neg", nb::none()).release()),
      new_empty_(new_empty_of(type, adapter).release()) {}

bool Framework::is_lazy(nb::handle tensor, DType dtype) const {
  if (is_neg_.is_none()) return false;
  return unless_exiting(
      [&] { return is_neg_(tensor).is(Py_True) || (is_complex(dtype) && tensor.attr("is_conj")().is(Py_True)); });
}

nb::object Framework::empty(nb::handle like, DType like_dtype, DType dtype, const Dims& shape,
                            const std::optional<Dims>& strides) const {
  if (new_empty_.is_none() || dtype != like_dtype || strides || shape.rank() == 0) {
    const nb::object steps = strides ? nb::object(to_tuple(*strides)) : nb::none();
    return ask("empty", like, to_str(name_of(dtype)), to_tuple(shape), steps);
  }
  // PyTorch reads extents that come one by one in half the time.
  const nb::tuple extents = to_tuple(shape);
  std::array<PyObject*, 1 + Dims::kMaxRank> arguments = {like.ptr()};
  for (int axis = 0; axis < shape.rank(); ++axis) arguments[1 + axis] = PyTuple_GET_ITEM(extents.ptr(), axis);
  PyObject* made = unless_exiting(
      [&] { return PyObject_Vectorcall(new_empty_.ptr(), arguments.data(), 1 + shape.rank(), nullptr); });
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

void Framework::before_writing(nb::handle tensor, std::string_view name) const {
  ask("before_writing", tensor, to_str(name));
}

bool Framework::require_untraced(std::string_view name) const {
  if (signs_of_tracer_.is_none()) return false;
  const auto sign = [&](int place) { return PyTuple_GET_ITEM(signs_of_tracer_.ptr(), place); };
  if (nb::handle(sign(0))().is(Py_False) && PyDict_GetItem(sign(1), sign(2)) != Py_True) return true;
  const nb::object tracer = ask("tracer");
  if (tracer.is_none()) return true;
  refuse(
      "'{}' is being traced by {}, which cannot see into a kernel: wrap its launch in a "
      "torch.library.custom_op",
      name, nb::str(tracer).c_str());
}

void Framework::require_no_tangent(nb::handle tensor, std::string_view name) const {
  if (forward_mode_.is_none()) return;
  PyObject* level = PyDict_GetItem(PyTuple_GET_ITEM(forward_mode_.ptr(), 0), PyTuple_GET_ITEM(forward_mode_.ptr(), 1));
  if ((level != nullptr && PyLong_AsLong(level) < 0) || !ask("has_tangent", tensor).is(Py_True)) return;
  refuse("'{}' has a tangent, but the operators have no forward-mode derivative: use a backward pass", name);
}

const Framework* Framework::of(nb::handle object) {
  // The GIL guards this. Its types are kept alive, so no other can take their addresses.
  static auto& known = *new std::unordered_map<PyObject*, std::optional<Framework>>;
  const nb::handle type = object.type();
  auto found = known.find(type.ptr());
  if (found == known.end()) {
    static constinit FromPackage adapter_for("_frameworks", "adapter_for");
    nb::object adapter = adapter_for(type);
    const auto framework = adapter.is_none() ? std::nullopt : std::optional(Framework(type, adapter.release()));
    found = known.emplace(type.inc_ref().ptr(), framework).first;
  }
  return found->second ? &*found->second : nullptr;
}

const Framework& Framework::required(nb::handle tensor, std::string_view name) {
  const Framework* framework = of(tensor);
  if (framework == nullptr) refuse("'{}' must be a tensor that speaks DLPack, not {}", name, class_of(tensor));
  return *framework;
}

Borrowed Framework::borrow(nb::handle tensor, std::string_view name, Axes axes) const {
  try {
    if (exchange_ == nullptr) return borrow_capsule(tensor, name, axes);
    DLTensor described{};
    if (exchange_->dltensor_from_py_object_no_sync(tensor.ptr(), &described) != 0) throw nb::python_error();
    return {view_of(described, dtype_of(described.dtype, name), name, axes), this, is_immutable_};
  } catch (const nb::python_error& error) {
    refuse_export(error, name);
  }
}

/// The capsule keeps its name, so it still owns the export and ends it when it dies.
Borrowed Framework::borrow_capsule(nb::handle tensor, std::string_view name, Axes axes) const {
  const nb::object exported = ask("export", tensor);
  nb::object capsule = exported[0];
  const DLTensor* described = nullptr;
  std::uint64_t flags = 0;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    const auto* held =
        static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (held->version.major != DLPACK_MAJOR_VERSION) refuse("'{}' speaks DLPack {}, not 1", name, held->version.major);
    described = &held->dl_tensor;
    flags = held->flags;
  } else {
    described = static_cast<DLTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (described == nullptr) throw nb::python_error();
  }
  const std::optional<DType> true_type = to_optional_dtype(exported[1], name);
  const TensorView view = view_of(*described, true_type ? *true_type : dtype_of(described->dtype, name), name, axes);
  return {view, this, is_immutable_ || (flags & (DLPACK_FLAG_BITMASK_READ_ONLY | DLPACK_FLAG_BITMASK_IS_COPIED)) != 0,
          std::move(capsule)};
}

Stream Framework::current_stream(Device device) const {
  if (device.uses_host_memory()) return device;
  const int index = runtime::Access::backend(device).traits.memory;
  void* stream = nullptr;
  if (exchange_ == nullptr) {
    stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(ask("current_stream", index)));
  } else if (exchange_->current_work_stream(kDLCUDA, index, &stream) != 0) {
    throw nb::python_error();
  }
  return {device, stream};
}

DType to_dtype(nb::handle type, std::string_view name) {
  static constinit FromPackage short_name("_dtypes", "short_name");
  const nb::object found = short_name(type);
  if (found.is_none()) refuse("'{}' is {}, which is no supported element type", name, nb::repr(type).c_str());
  return *parse_dtype(nb::str(found).c_str());
}

std::optional<DType> to_optional_dtype(nb::handle type, std::string_view name) {
  return type.is_none() ? std::nullopt : std::optional(to_dtype(type, name));
}

nb::tuple to_tuple(const Dims& dims) {
  auto items = nb::steal<nb::tuple>(PyTuple_New(dims.rank()));
  for (int axis = 0; axis < dims.rank(); ++axis) PyTuple_SET_ITEM(items.ptr(), axis, PyLong_FromLongLong(dims[axis]));
  return items;
}

}  // namespace tw::python
