#include "invocation.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/gpu/driver.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/host/c_compiler.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

std::string driver_version() {
  int version = 0;
  runtime::cu::check(runtime::cu::driver().version(&version), "asking for its version");
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

/// The answer, or why there is none.
std::string attempt(std::string (*ask)()) {
  try {
    return ask();
  } catch (const BackendError& error) {
    return error.what();
  }
}

}  // namespace

void info() {
  std::string text = fmt::format("tilewright {}, build {}\n\nDevices\n", TILEWRIGHT_VERSION, runtime::build_id());
  for (const Device device : Device::available()) {
    text +=
        fmt::format("  {:<12}{}{}\n", device.name(), device.description(), device == Device::best() ? " (auto)" : "");
  }
  const std::string compiler = runtime::find_c_compiler();
  const std::string cache = runtime::cache_folder();
  text += fmt::format("\nCompilers\n  {:<12}{}\n", "C", compiler.empty() ? "none was found" : compiler);
  text +=
      fmt::format("  {:<12}{}\n", "NVRTC",
                  attempt([] { return runtime::nvrtc_version(std::max(80, Device::best().compute_capability())); }));
  text += fmt::format("  {:<12}{}\n", "driver", attempt(driver_version));
  text += fmt::format("\nCache\n  {}\n", cache.empty() ? "none: set TILEWRIGHT_CACHE_DIR" : cache);
  print(text);
}

}  // namespace tw::tool
