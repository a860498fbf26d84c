// Devices, streams, memory, and the state of the process.
#include "c_api/boundary.hpp"
#include "runtime/access.hpp"
#include "support/version.hpp"
#include "tilewright/serving.hpp"
#include "tilewright/warnings.hpp"

using namespace tw;
using namespace tw::c_api;
using runtime::Access;

struct tw_buffer {
  std::shared_ptr<void> memory;
};

namespace {

/// The handle of a device is the address of its backend.
Device device_of(const tw_device* device) {
  return Access::device(*reinterpret_cast<runtime::Backend*>(const_cast<tw_device*>(non_null(device, "device"))));
}

}  // namespace

const char* tw_version() { return release(); }

tw_status tw_set_warning_handler(void (*handler)(void*, const char*), void* context) {
  const auto forward = [=](std::string_view message) { handler(context, std::string(message).c_str()); };
  return guarded([&] { set_warning_handler(handler != nullptr ? WarningHandler(forward) : nullptr); });
}

tw_status tw_device_named(const char* name, const tw_device** device) {
  return guarded([&] {
    *non_null(device, "device") = nullptr;
    *device = reinterpret_cast<const tw_device*>(&Access::backend(Device::named(non_null(name, "name"))));
  });
}

const char* tw_device_name(const tw_device* device) {
  return device != nullptr ? device_of(device).name().c_str() : "";
}

tw_status tw_stream_create(const tw_device* device, tw_stream** stream) {
  return guarded([&] {
    *non_null(stream, "stream") = nullptr;
    *stream = new tw_stream{Stream::create(device_of(device))};
  });
}

tw_status tw_stream_wrap(const tw_device* device, void* native, tw_stream** stream) {
  return guarded([&] {
    *non_null(stream, "stream") = nullptr;
    *stream = new tw_stream{{device_of(device), native}};
  });
}

tw_status tw_stream_synchronize(const tw_stream* stream) {
  return guarded([&] { stream_of(stream).synchronize(); });
}

void tw_stream_destroy(tw_stream* stream) { delete stream; }

tw_status tw_buffer_create(const tw_stream* stream, size_t bytes, tw_buffer** buffer) {
  return guarded([&] {
    *non_null(buffer, "buffer") = nullptr;
    if (bytes > PTRDIFF_MAX) runtime::refuse("'bytes' is {}, which no buffer can be", bytes);
    *buffer = new tw_buffer{runtime::backend_of(stream_of(stream)).obtain(bytes, stream_of(stream))};
  });
}

void* tw_buffer_data(const tw_buffer* buffer) { return buffer != nullptr ? buffer->memory.get() : nullptr; }

void tw_buffer_destroy(tw_buffer* buffer) { delete buffer; }

tw_status tw_copy(const tw_stream* stream, void* to, const void* from, size_t bytes) {
  return guarded([&] {
    const Stream& queue = stream_of(stream);
    if (bytes > 0) runtime::backend_of(queue).copy(queue.native(), non_null(to, "to"), non_null(from, "from"), bytes);
    queue.synchronize();
  });
}

tw_status tw_warm_up(int64_t least, int64_t most, tw_status (*work)(void*, int64_t), void* context) {
  return guarded([&] {
    non_null(work, "work");
    warm_up(least, most, [&](std::int64_t size) { check_callback(work(context, size)); });
  });
}

void tw_freeze() { freeze(); }
void tw_thaw() { thaw(); }
int64_t tw_compile_count() { return compile_count(); }

tw_status tw_save_bundle(const char* path) {
  return guarded([&] { save_bundle(non_null(path, "path")); });
}

tw_status tw_load_bundle(const char* path) {
  return guarded([&] { load_bundle(non_null(path, "path")); });
}
