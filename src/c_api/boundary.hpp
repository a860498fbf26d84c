// What crosses tilewright.h: errors on their way out, and structs and values on their way in.
#pragma once

#include "support/report.hpp"
#include "tilewright/kernel.hpp"
#include "tilewright/operand.hpp"
#include "tilewright/tilewright.h"
#include "tilewright/weights.hpp"

struct tw_stream {
  tw::Stream stream;
};

struct tw_weights {
  tw::PackedWeights packed;
};

namespace tw::c_api {

/// For a catch block. It keeps the message for tw_last_error.
tw_status status_of_exception() noexcept;

template <class Action>
tw_status guarded(const Action& action) noexcept {
  try {
    action();
    return TW_OK;
  } catch (...) {
    return status_of_exception();
  }
}

/// Unless a callback returned TW_OK, throws what makes the call that it is in return the same.
void check_callback(tw_status status);

template <class T>
T* non_null(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("'{}' is NULL", name);
  return pointer;
}

inline const Stream& stream_of(const tw_stream* stream) { return non_null(stream, "stream")->stream; }

inline std::string_view text_or_empty(const char* text) { return text != nullptr ? text : ""; }

template <class T>
std::span<const T> items_of(const T* items, std::size_t count, std::string_view name) {
  return {count > 0 ? non_null(items, name) : items, count};
}

void copy_sized(const void* given, void* known, std::size_t known_size, std::string_view name);

/// A struct that starts with its size, as this release declares it. What an older caller lacks is zero, and so is all
/// of a null one. A newer caller must not set what this release lacks.
template <class Struct>
Struct read_sized(const Struct* given, std::string_view name) {
  Struct known{};
  if (given != nullptr) copy_sized(given, &known, sizeof known, name);
  return known;
}

Device device_of(const tw_device* device);

enum class Data { Needed, Optional };
TensorView view_of(const tw_tensor* tensor, const Stream& stream, std::string_view name, Data data = Data::Needed);
std::optional<TensorView> optional_view_of(const tw_tensor* tensor, const Stream& stream, std::string_view name);
/// It refers to `axes`.
tw_tensor tensor_of(const TensorView& view, tw_axes& axes);
Dims dims_of(const std::int64_t* values, std::int64_t rank, std::string_view name);

Arg argument_of(const tw_value& value, const Stream& stream);
Constants constants_of(std::span<const tw_value> values);
Operand operand_of(const tw_value& value, const Stream& stream, std::string_view name);
/// Replaces the contents of `operands`.
void read_operands(std::span<const tw_value> values, const Stream& stream, std::vector<NamedOperand>& operands);

/// Sets `*handle` to a new one of `make()`, or to null if that fails.
template <class Handle, class Make>
tw_status create(Handle** handle, std::string_view name, const Make& make) noexcept {
  return guarded([&] {
    *non_null(handle, name) = nullptr;
    *handle = new Handle{make()};
  });
}

}  // namespace tw::c_api
