#include "framework.hpp"

#include <unordered_map>

#include "runtime/access.hpp"
#include "runtime/report.hpp"

namespace tw::python {
namespace {

using runtime::refuse;

const dl::ExchangeApi* exchange_api_of(nb::handle type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kName) == 0) return nullptr;
  const auto* api = static_cast<const dl::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (api != nullptr && api->version.major != dl::kMajorVersion) api = api->older;
  return api != nullptr && api->describe != nullptr ? api : nullptr;
}

DType dtype_of(dl::DataType type, std::string_view name) {
  using enum dl::TypeCode;
  constexpr std::pair<dl::TypeCode, DType> kTypes[] = {
      {Float, f32}, {BFloat, bf16}, {Float, f16}, {Int, i32},      {Int, i64},     {Bool, boolean},
      {Float, f64}, {Int, i8},      {UInt, u8},   {E4M3, e4m3},    {E5M2, e5m2},   {Int, i16},
      {UInt, u16},  {UInt, u32},    {UInt, u64},  {Complex, cf32}, {Complex, cf64}};
  for (const auto& [code, dtype] : kTypes) {
    if (type.code == code && type.bits == 8 * size_of(dtype) && type.lanes == 1) return dtype;
  }
  refuse("'{}' has elements of an unsupported type (DLPack's code {}, with {} bits and {} lanes)", name,
         static_cast<int>(type.code), type.bits, type.lanes);
}

Device device_of(const dl::Tensor& tensor, std::string_view name) {
  switch (tensor.device_type) {
    case dl::DeviceType::Cpu:
    case dl::DeviceType::PinnedHost: return Device::host();
    case dl::DeviceType::Cuda:
    case dl::DeviceType::CudaManaged: return Device::cuda(tensor.device_index);
  }
  refuse("'{}' is neither in host memory nor on a CUDA GPU (DLPack's device type {})", name,
         static_cast<int>(tensor.device_type));
}

/// CuPy divides its strides in bytes as if they had no sign, which makes a negative one huge. In bytes it is right
/// again.
std::int64_t stride_of(const dl::Tensor& tensor, int axis, DType dtype) {
  const std::int64_t bytes = size_of(dtype);
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(tensor.strides[axis]) * bytes) / bytes;
}

/// One axis that runs from the tensor's first element, and one that runs back from it, as far as the tensor reaches.
TensorView span_of(const dl::Tensor& tensor, Device device, void* data, DType dtype) {
  std::int64_t forward = 1;
  std::int64_t backward = 1;
  std::int64_t size = 1;
  for (int axis = tensor.rank - 1; axis >= 0; size *= tensor.shape[axis--]) {
    const std::int64_t reach =
        (tensor.shape[axis] - 1) * (tensor.strides != nullptr ? stride_of(tensor, axis, dtype) : size);
    (reach < 0 ? backward : forward) += std::abs(reach);
  }
  return {device, data, dtype, {size == 0 ? 0 : forward, size == 0 ? 0 : backward}, {1, -1}};
}

TensorView view_of(const dl::Tensor& tensor, DType dtype, std::string_view name, Framework::Axes axes) {
  const auto dims = [&](const std::int64_t* values) { return Dims(std::span(values, tensor.rank)); };
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  void* data = reinterpret_cast<void*>(address);
  const Device device = device_of(tensor, name);
  if (tensor.rank < 0 || tensor.rank > Dims::kMaxRank) {
    if (axes == Framework::Axes::Any) return span_of(tensor, device, data, dtype);
    refuse("'{}' has {} axes, and the most is {}", name, tensor.rank, Dims::kMaxRank);
  }
  std::array<std::int64_t, Dims::kMaxRank> strides{};
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.rank; ++axis)
    strides[axis] = stride_of(tensor, axis, dtype);
  const TensorView view = tensor.strides != nullptr
                              ? TensorView(device, data, dtype, dims(tensor.shape), dims(strides.data()))
                              : TensorView(device, data, dtype, dims(tensor.shape));
  if (tensor.data == nullptr && view.size() > 0) refuse("'{}' has no memory of its own", name);
  return view;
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
      has_lazy_views_(nb::cast<bool>(adapter.attr("has_lazy_views"))),
      is_immutable_(nb::cast<bool>(adapter.attr("is_immutable"))),
      signs_of_tracer_(nb::getattr(adapter, "signs_of_tracer", nb::none()).release()),
      has_tangent_(nb::getattr(adapter, "has_tangent", nb::none()).release()) {}

bool Framework::require_untraced(std::string_view name) const {
  if (signs_of_tracer_.is_none()) return false;
  const auto sign = [&](int place) { return PyTuple_GET_ITEM(signs_of_tracer_.ptr(), place); };
  if (nb::handle(sign(0))().is(Py_False) && PyDict_GetItem(sign(1), sign(2)) != Py_True) return true;
  const nb::object tracer = adapter_.attr("tracer")();
  if (tracer.is_none()) return true;
  refuse(
      "'{}' is being traced by {}, which cannot see into this call: wrap the call in a "
      "torch.library.custom_op",
      name, nb::str(tracer).c_str());
}

void Framework::require_no_tangent(nb::handle tensor, std::string_view name) const {
  if (has_tangent_.is_none() || !has_tangent_(tensor).is(Py_True)) return;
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
    dl::Tensor described{};
    if (exchange_->describe(tensor.ptr(), &described) != 0) throw nb::python_error();
    return {view_of(described, dtype_of(described.dtype, name), name, axes), this, is_immutable_};
  } catch (const nb::python_error& error) {
    refuse_export(error, name);
  }
}

/// The capsule keeps its name, so it still owns the export and ends it when it dies.
Borrowed Framework::borrow_capsule(nb::handle tensor, std::string_view name, Axes axes) const {
  const nb::object exported = adapter_.attr("export")(tensor);
  nb::object capsule = exported[0];
  const dl::Tensor* described = nullptr;
  std::uint64_t flags = 0;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    const auto* held = static_cast<dl::VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (held->version.major != dl::kMajorVersion) refuse("'{}' speaks DLPack {}, not 1", name, held->version.major);
    described = &held->tensor;
    flags = held->flags;
  } else {
    described = static_cast<dl::Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (described == nullptr) throw nb::python_error();
  }
  const std::optional<DType> true_type = to_optional_dtype(exported[1], name);
  const TensorView view = view_of(*described, true_type ? *true_type : dtype_of(described->dtype, name), name, axes);
  return {view, this, is_immutable_ || (flags & (dl::kReadOnly | dl::kIsCopied)) != 0, std::move(capsule)};
}

Stream Framework::current_stream(Device device) const {
  if (device.uses_host_memory()) return device;
  const int index = runtime::Access::backend(device).traits.memory;
  void* stream = nullptr;
  if (exchange_ == nullptr) {
    stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(adapter_.attr("current_stream")(index)));
  } else if (exchange_->current_stream(dl::DeviceType::Cuda, index, &stream) != 0) {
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
