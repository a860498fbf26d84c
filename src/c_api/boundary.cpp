#include "c_api/boundary.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/access.hpp"

namespace tw::c_api {
namespace {

thread_local std::string last_message;
thread_local const char* last_error = "";

struct CallbackFailure {
  tw_status status;
};

tw_status fail_with(tw_status status, const char* message) noexcept {
  try {
    last_error = last_message.assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_error = "the host is out of memory";
  }
  return status;
}

/// From TW_BOOL on.
constexpr DType kTypes[] = {boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, e4m3, e5m2, cf32, cf64};

DType type_of(tw_dtype dtype, std::string_view name) {
  if (dtype < TW_BOOL || dtype > TW_CF64)
    refuse("'{}' has the dtype {}, which is not from TW_BOOL to TW_CF64", name, dtype);
  return kTypes[dtype - TW_BOOL];
}

std::string_view name_of(const tw_value& value) { return value.name != nullptr ? value.name : "argument"; }

Constant constant_of(const tw_value& value) {
  switch (value.kind) {
    case TW_VALUE_NONE: return nullptr;
    case TW_VALUE_BOOL: return value.as.integer != 0;
    case TW_VALUE_INTEGER: return value.as.integer;
    case TW_VALUE_UNSIGNED: return value.as.natural;
    case TW_VALUE_REAL: return value.as.real;
    case TW_VALUE_TYPE: return type_of(value.dtype, name_of(value));
    case TW_VALUE_STRING: return non_null(value.as.string, name_of(value));
    default: refuse("'{}' has the kind {}, which is not one that it may have", name_of(value), value.kind);
  }
}

}  // namespace

tw_status status_of_exception() noexcept {
  try {
    throw;
  } catch (const CallbackFailure& failure) {
    // A callback that passes on a status of ours has left its message.
    return *last_error != '\0' ? failure.status : fail_with(failure.status, "a callback failed");
  } catch (const CallError& error) {
    return fail_with(TW_CALL_ERROR, error.what());
  } catch (const KernelError& error) {
    return fail_with(TW_KERNEL_ERROR, error.what());
  } catch (const BackendError& error) {
    return fail_with(TW_BACKEND_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return fail_with(TW_OUT_OF_HOST_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail_with(TW_INTERNAL_ERROR, error.what());
  } catch (...) {
    return fail_with(TW_INTERNAL_ERROR, "an unknown exception was thrown");
  }
}

void check_callback(tw_status status) {
  if (status != TW_OK) throw CallbackFailure{status};
}

void copy_sized(const void* given, void* known, std::size_t known_size, std::string_view name) {
  constexpr std::size_t kLargest = 4096;
  const std::size_t size = *static_cast<const std::size_t*>(given);
  if (size < sizeof size || size > kLargest) refuse("'{}' has the size {}, but that must be its sizeof", name, size);
  const auto* bytes = static_cast<const char*>(given);
  if (std::any_of(bytes + std::min(size, known_size), bytes + size, [](char byte) { return byte != 0; })) {
    refuse("'{}' sets a member that Tilewright {} lacks: use a later release", name, tw_version());
  }
  std::memcpy(known, given, std::min(size, known_size));
}

/// The handle of a device is the address of its backend.
Device device_of(const tw_device* device) {
  return runtime::Access::device(
      *reinterpret_cast<runtime::Backend*>(const_cast<tw_device*>(non_null(device, "device"))));
}

Dims dims_of(const std::int64_t* values, std::int64_t rank, std::string_view name) {
  if (rank < 0 || rank > Dims::kMaxRank) refuse("'{}' has {} items, but may have 0 to {}", name, rank, Dims::kMaxRank);
  return items_of(values, rank, name);
}

tw_tensor tensor_of(const TensorView& view, tw_axes& axes) {
  std::ranges::copy(view.shape(), axes.shape);
  std::ranges::copy(view.strides(), axes.strides);
  const auto dtype = static_cast<tw_dtype>(TW_BOOL + (std::ranges::find(kTypes, view.dtype()) - kTypes));
  return {sizeof(tw_tensor), view.data(), dtype, view.shape().rank(), axes.shape, axes.strides};
}

std::optional<TensorView> optional_view_of(const tw_tensor* tensor, const Stream& stream, std::string_view name) {
  return tensor != nullptr ? std::optional(view_of(tensor, stream, name)) : std::nullopt;
}

TensorView view_of(const tw_tensor* given, const Stream& stream, std::string_view name, Data data) {
  const tw_tensor tensor = read_sized(non_null(given, name), name);
  if (tensor.rank < 0 || tensor.rank > Dims::kMaxRank) {
    refuse("'{}' has the rank {}, which is not from 0 to {}", name, tensor.rank, Dims::kMaxRank);
  }
  if (tensor.rank > 0 && tensor.shape == nullptr) refuse("the shape of '{}' is NULL", name);
  const DType dtype = type_of(tensor.dtype, name);
  const Dims shape(std::span(tensor.shape, tensor.rank));
  if (data == Data::Needed && tensor.data == nullptr && std::ranges::count(shape, 0) == 0)
    refuse("the data of '{}' is NULL", name);
  if (tensor.strides == nullptr) return {stream.device(), tensor.data, dtype, shape};
  return {stream.device(), tensor.data, dtype, shape, std::span(tensor.strides, tensor.rank)};
}

Arg argument_of(const tw_value& value, const Stream& stream) {
  switch (value.kind) {
    case TW_VALUE_INTEGER: return value.as.integer;
    case TW_VALUE_UNSIGNED: return value.as.natural;
    case TW_VALUE_TENSOR: return view_of(value.as.tensor, stream, name_of(value));
    case TW_VALUE_POINTER:
      if (value.dtype == 0) return value.as.pointer;
      return runtime::Access::pointer(type_of(value.dtype, name_of(value)), reinterpret_cast<Bits>(value.as.pointer));
    default: return constant_of(value);
  }
}

Constants constants_of(std::span<const tw_value> values) {
  Constants constants;
  for (const tw_value& value : values) {
    if (value.name == nullptr) refuse("constant {} has no name", constants.size());
    constants.push_back({value.name, constant_of(value)});
  }
  return constants;
}

Operand operand_of(const tw_value& value, const Stream& stream, std::string_view name) {
  if (value.kind == TW_VALUE_TENSOR) return view_of(value.as.tensor, stream, name);
  if (value.kind == TW_VALUE_REAL) return value.as.real;
  if (value.kind == TW_VALUE_BOOL) return value.as.integer != 0;
  if (value.kind == TW_VALUE_INTEGER) return value.as.integer;
  if (value.kind == TW_VALUE_UNSIGNED) return value.as.natural;
  refuse("'{}' has the kind {}, but an input is a tensor or a number", name, value.kind);
}

void read_operands(std::span<const tw_value> values, const Stream& stream, std::vector<NamedOperand>& operands) {
  operands.clear();
  for (const tw_value& value : values) {
    if (value.name == nullptr) refuse("input {} has no name", operands.size());
    operands.push_back({value.name, operand_of(value, stream, value.name)});
  }
}

}  // namespace tw::c_api

const char* tw_last_error() { return tw::c_api::last_error; }
