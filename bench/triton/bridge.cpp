// Lets compare.py launch Tilewright's kernels through ctypes. Each function gives null, or the message of an error.
#include <tilewright/tilewright.hpp>

namespace {

template <class Action>
const char* guarded(Action action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

extern "C" {

TW_API const char* bridge_open(tw::Call** call, const char* path, const char* kernel, int num_warps, int num_stages) {
  return guarded([&] {
    *call =
        new tw::Call(tw::Module::load(path).kernel(kernel, {.num_warps = num_warps, .num_stages = num_stages}).bind());
  });
}

TW_API const char* bridge_set_tensor(tw::Call* call, const char* name, const char* device, void* data,
                                     const char* dtype, std::int64_t size) {
  return guarded([&] {
    call->set(name, tw::TensorView(tw::Device::named(device), data, tw::parse_dtype(dtype).value(), {size}));
  });
}

TW_API const char* bridge_set_integer(tw::Call* call, const char* name, std::int64_t value) {
  return guarded([&] { call->set(name, value); });
}

TW_API const char* bridge_set_real(tw::Call* call, const char* name, double value) {
  return guarded([&] { call->set(name, value); });
}

TW_API const char* bridge_launch(tw::Call* call, const char* device, void* stream, int x, int y) {
  return guarded([&] { call->launch({tw::Device::named(device), stream}, {x, y}); });
}

}  // extern "C"
