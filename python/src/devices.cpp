// Devices by name, with "host" for the one that runs kernels over host memory; and timing on them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "runtime/access.hpp"
#include "runtime/gpu/driver.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/timing/cache_flush.hpp"
#include "runtime/timing/clock.hpp"
#include "runtime/timing/turns.hpp"

namespace tw::python {
namespace {

namespace cu = runtime::cu;

/// By their numbers in CUdevice_attribute.
constexpr std::pair<const char*, int> kGpuProperties[] = {
    {"max_shared_mem", 97}, {"max_num_regs", 12}, {"sm_clock_rate", 13}, {"mem_clock_rate", 36}, {"mem_bus_width", 37}};

nb::dict describe(nb::handle name) {
  const Device device = *to_device(name);
  nb::dict found;
  found["name"] = device.name();
  found["description"] = device.description();
  found["compute_capability"] = device.compute_capability();
  found["multiprocessor_count"] = device.multiprocessors();
  if (device.uses_host_memory()) return found;
  int handle = 0;
  cu::check(cu::driver().device(&handle, runtime::Access::backend(device).traits.memory), "finding the GPU");
  for (const auto& [property, attribute] : kGpuProperties) {
    int value = 0;
    cu::check(cu::driver().device_attribute(&value, attribute, handle), "asking about the GPU");
    found[property] = value;
  }
  return found;
}

std::vector<std::string> available() {
  std::vector<std::string> names;
  for (const Device& device : Device::available()) names.push_back(device.name());
  return names;
}

void synchronize(nb::handle name) {
  const Device device = ambient_stream(to_device(name)).device();
  const WithoutGil released;
  device.synchronize();
}

std::function<void()> with_gil(nb::handle function) {
  return [function] {
    const WithGil gil;
    unless_exiting(function);
  };
}

/// The seconds of each call of `work`, by the device's clock, on the current stream.
std::vector<double> time(nb::handle name, int runs, nb::handle before, nb::handle work, bool flush_cache) {
  const Stream stream = ambient_stream(to_device(name));
  const WithoutGil released;
  const runtime::CacheFlush flush(stream, flush_cache);
  return runtime::time_runs(
      stream, runs, [&] { with_gil(before)(), flush(); }, with_gil(work));
}

std::vector<double> bench(nb::handle name, double warmup_seconds, double seconds, nb::handle before, nb::handle work) {
  const Stream stream = ambient_stream(to_device(name));
  const WithoutGil released;
  return runtime::bench_runs(stream, with_gil(before), with_gil(work), {warmup_seconds, seconds});
}

/// Each of `makers` takes a number of calls, and gives a function that makes them and returns the seconds of each.
std::vector<double> time_in_turns(const std::vector<nb::object>& makers, int copies, int turns, double seconds) {
  std::vector<measure::BurstMaker> sides;
  for (const nb::object& maker : makers) {
    sides.emplace_back([&maker](int calls, bool /*as_graph*/) -> measure::Burst {
      return [burst = maker(calls)] { return nb::cast<double>(burst()); };
    });
  }
  return measure::time_in_turns(sides, {.seconds = seconds, .turns = turns, .copies = copies});
}

const Submodule kDevices("devices", [](nb::module_& module) {
  module.def("describe", describe);
  module.def("available", available);
  module.def("gpu_count", runtime::cuda_device_count);
  module.def("synchronize", synchronize, nb::arg().none());
  module.def("time", time, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("bench", bench, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("time_in_turns", time_in_turns);
  module.def("add_nvrtc_folder", runtime::add_nvrtc_folder);
});

}  // namespace
}  // namespace tw::python
