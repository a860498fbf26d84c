// Devices, streams, events, memory and views of it.
#include "c_api/boundary.hpp"
#include "runtime/devices/memory.hpp"
#include "tilewright/event.hpp"

using namespace tw;
using namespace tw::c_api;

struct tw_buffer {
  std::shared_ptr<const void> memory;
};

struct tw_event {
  Event event;
};

namespace {

std::int64_t checked_bytes(size_t bytes) {
  if (bytes > PTRDIFF_MAX) refuse("'bytes' is {}, which no buffer can be", bytes);
  return static_cast<std::int64_t>(bytes);
}

/// A copy tells the host's memory from the device's by the address.
TensorView bytes_at(const void* data, size_t bytes, const Stream& stream, std::string_view name) {
  return {stream.device(), const_cast<void*>(bytes > 0 ? non_null(data, name) : data), u8, {checked_bytes(bytes)}};
}

const Event& event_of(const tw_event* event) { return non_null(event, "event")->event; }

template <class Change>
tw_status make_view(const tw_tensor* tensor, tw_tensor* view, tw_axes* axes, const Change& change) {
  return guarded([&] {
    const TensorView changed = change(view_of(tensor, Device::cpu(), "tensor", Data::Optional));
    *non_null(view, "view") = tensor_of(changed, *non_null(axes, "axes"));
  });
}

}  // namespace

tw_status tw_device_named(const char* name, const tw_device** device) {
  return guarded([&] {
    *non_null(device, "device") = nullptr;
    *device = reinterpret_cast<const tw_device*>(&runtime::Access::backend(Device::named(non_null(name, "name"))));
  });
}

const char* tw_device_name(const tw_device* device) {
  return device != nullptr ? device_of(device).name().c_str() : "";
}

tw_status tw_stream_create(const tw_device* device, tw_stream** stream) {
  return create(stream, "stream", [&] { return Stream::create(device_of(device)); });
}

tw_status tw_stream_wrap(const tw_device* device, void* native, tw_stream** stream) {
  return create(stream, "stream", [&] { return Stream(device_of(device), native); });
}

tw_status tw_stream_synchronize(const tw_stream* stream) {
  return guarded([&] { stream_of(stream).synchronize(); });
}

void tw_stream_destroy(tw_stream* stream) { delete stream; }

tw_status tw_event_create(const tw_device* device, tw_event** event) {
  return create(event, "event", [&] { return Event(device_of(device)); });
}

tw_status tw_event_record(const tw_event* event, const tw_stream* stream) {
  return guarded([&] { event_of(event).record(stream_of(stream)); });
}

tw_status tw_event_order_before(const tw_event* event, const tw_stream* stream) {
  return guarded([&] { event_of(event).order_before(stream_of(stream)); });
}

tw_status tw_event_is_done(const tw_event* event, int32_t* is_done) {
  return guarded([&] { *non_null(is_done, "is_done") = event_of(event).is_done() ? 1 : 0; });
}

tw_status tw_event_synchronize(const tw_event* event) {
  return guarded([&] { event_of(event).synchronize(); });
}

tw_status tw_event_seconds_since(const tw_event* event, const tw_event* earlier, double* seconds) {
  return guarded([&] { *non_null(seconds, "seconds") = event_of(event).seconds_since(event_of(earlier)); });
}

void tw_event_destroy(tw_event* event) { delete event; }

tw_status tw_buffer_create(const tw_stream* stream, size_t bytes, tw_buffer** buffer) {
  return create(buffer, "buffer", [&] { return runtime::obtain_memory(stream_of(stream), checked_bytes(bytes)); });
}

tw_status tw_buffer_create_pinned(const tw_device* device, size_t bytes, tw_buffer** buffer) {
  return create(buffer, "buffer", [&]() -> std::shared_ptr<const void> {
    return Tensor::pinned(device_of(device), u8, {checked_bytes(bytes)}).owner();
  });
}

void* tw_buffer_data(const tw_buffer* buffer) {
  return buffer != nullptr ? const_cast<void*>(buffer->memory.get()) : nullptr;
}

void tw_buffer_destroy(tw_buffer* buffer) { delete buffer; }

tw_status tw_copy(const tw_stream* stream, void* to, const void* from, size_t bytes) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    bytes_at(to, bytes, queue, "to").write(queue, bytes_at(from, bytes, queue, "from").data(), bytes);
    if (bytes == 0) queue.synchronize();
  });
}

tw_status tw_transfer(const tw_stream* stream, void* to, const void* from, size_t bytes) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    transfer(queue, bytes_at(to, bytes, queue, "to"), bytes_at(from, bytes, queue, "from"));
  });
}

tw_status tw_slice(const tw_tensor* tensor, int32_t axis, int64_t begin, int64_t end, int64_t step, tw_tensor* view,
                   tw_axes* axes) {
  return make_view(tensor, view, axes, [&](const TensorView& whole) { return whole.slice(axis, begin, end, step); });
}

tw_status tw_select(const tw_tensor* tensor, int32_t axis, int64_t index, tw_tensor* view, tw_axes* axes) {
  return make_view(tensor, view, axes, [&](const TensorView& whole) { return whole.select(axis, index); });
}

tw_status tw_transpose(const tw_tensor* tensor, int32_t first_axis, int32_t second_axis, tw_tensor* view,
                       tw_axes* axes) {
  return make_view(tensor, view, axes,
                   [&](const TensorView& whole) { return whole.transpose(first_axis, second_axis); });
}

tw_status tw_reshape(const tw_tensor* tensor, int32_t rank, const int64_t* shape, tw_tensor* view, tw_axes* axes) {
  return make_view(tensor, view, axes,
                   [&](const TensorView& whole) { return whole.reshape(dims_of(shape, rank, "shape")); });
}

tw_status tw_broadcast(const tw_tensor* tensor, int32_t rank, const int64_t* shape, tw_tensor* view, tw_axes* axes) {
  return make_view(tensor, view, axes,
                   [&](const TensorView& whole) { return whole.broadcast(dims_of(shape, rank, "shape")); });
}
