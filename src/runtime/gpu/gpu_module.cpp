#include "runtime/gpu/gpu_module.hpp"

namespace tw::runtime {

GpuModule::GpuModule(cu::Handle context, const std::string& cubin) : context_(context) {
  const cu::SetupScope scope(api_, context_);
  cu::check(api_.load_module(&module_, cubin.data()),
            "loading a kernel (is the driver older than NVRTC's major version?)");
}

GpuModule::~GpuModule() {
  if (captured_) return;
  const cu::SetupScope scope(api_, context_);
  api_.unload_module(module_);
}

cu::Handle GpuModule::function(const std::string& symbol) const {
  const cu::SetupScope scope(api_, context_);
  cu::Handle found = nullptr;
  cu::check(api_.module_function(&found, module_, symbol.c_str()), "finding a kernel in its module");
  return found;
}

void GpuModule::reserve_shared_bytes(cu::Handle function, int bytes) const {
  const cu::SetupScope scope(api_, context_);
  cu::check(api_.set_function_attribute(function, cu::kFunctionMaxDynamicSharedBytes, bytes),
            "reserving a kernel's shared memory");
}

void GpuModule::note_capture(cu::Handle stream) const {
  // The legacy default stream cannot be captured.
  if (stream == nullptr || captured_.load(std::memory_order_relaxed)) return;
  int status = 0;
  if (api_.is_capturing(stream, &status) == 0 && status != 0) captured_ = true;
}

}  // namespace tw::runtime
