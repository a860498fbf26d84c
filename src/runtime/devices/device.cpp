#include "tilewright/device.hpp"

#include "runtime/access.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/plans/recorder.hpp"
#include "support/process.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::Access;

namespace {

/// Those that cannot run our code are each worth a warning, since their owner expects them to.
std::vector<Device> find_gpus(bool needs_nvrtc) {
  std::vector<Device> found;
  for (int index = 0; index < runtime::cuda_device_count(); ++index) {
    try {
      const Device gpu = Device::cuda(index);
      if (needs_nvrtc) runtime::require_nvrtc_for_driver(gpu.compute_capability());
      found.push_back(gpu);
    } catch (const BackendError& error) {
      warn(fmt::format("cuda:{} is not used: {}", index, error.what()));
    }
  }
  return found;
}

const std::vector<Device>& usable_gpus() {
  if (runtime::current_context().bundles.has_code_for(Device::Kind::Cuda)) {
    static const auto* with_bundles = new std::vector(find_gpus(false));
    return *with_bundles;
  }
  static const auto* with_nvrtc = new std::vector(find_gpus(true));
  return *with_nvrtc;
}

}  // namespace

Device Device::best() { return usable_gpus().empty() ? cpu() : usable_gpus().front(); }
Device Device::cpu() { return Device(&runtime::cpu_backend()); }
Device Device::cuda(int index) { return Device(&runtime::cuda_backend(index)); }

Device Device::host() {
  const std::string name = environment("TILEWRIGHT_DEVICE");
  if (name.empty() || name == "auto") return cpu();
  if (name.starts_with("cuda")) refuse("TILEWRIGHT_DEVICE is '{}', which does not run on host memory", name);
  return named(name);
}

Device Device::named(std::string_view name) {
  if (name == "auto") return best();
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  if (name == "interp") return Device(&runtime::interpreter_backend());
  if (name == "sim:sm_80") return Device(&runtime::simulator_backend(80));
  if (name == "sim:sm_90") return Device(&runtime::simulator_backend(90));
  if (name.starts_with("cuda:")) {
    if (const auto index = parse_number<std::uint16_t>(name.substr(5))) return cuda(*index);
  }
  refuse("unknown device '{}': the devices are auto, cpu, cuda[:N], interp, sim:sm_80 and sim:sm_90", name);
}

std::vector<Device> Device::available() {
  std::vector<Device> devices = usable_gpus();
  for (const char* name : {"cpu", "interp", "sim:sm_80", "sim:sm_90"}) devices.push_back(named(name));
  return devices;
}

Device::Kind Device::kind() const { return backend_->traits.kind; }
const std::string& Device::name() const { return backend_->traits.name; }
std::string Device::description() const { return backend_->description(); }
int Device::compute_capability() const { return backend_->traits.arch; }
int Device::multiprocessors() const { return backend_->traits.multiprocessors; }
void Device::synchronize() const {
  runtime::refuse_if_recording("a wait for a device");
  backend_->synchronize_all();
}
void Device::set_allocator(std::shared_ptr<Allocator> allocator) const {
  backend_->set_allocator(std::move(allocator));
}

Stream Stream::create(Device device) {
  Stream stream(device);
  stream.owner_ = Access::backend(device).create_stream();
  stream.native_ = stream.owner_.get();
  return stream;
}

void runtime::require_stream_on(Device device, const Stream& stream, std::string_view what) {
  if (stream.device() == device) return;
  refuse("the stream is on {}, but the {} is for {}", stream.device().name(), what, device.name());
}

void Stream::synchronize() const {
  runtime::refuse_if_recording("a wait for a stream");
  Access::backend(device_).synchronize(native_);
}

}  // namespace tw
