#include "runtime/gpu/driver.hpp"

#include <fmt/core.h>

#include <string>

#include "runtime/gpu/library.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime::cu {
namespace {

std::string version_of(const Driver& api) {
  int version = 0;
  api.version(&version);
  return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
}

/// What to do about it, or "". The numbers are those of CUresult.
std::string advice_for(const Driver& api, Result result) {
  switch (result) {
    case kOutOfMemory: return "free some of the GPU's memory, here or in other processes";
    case 3: return "CUDA does not work in the forked child of a process that has used it, so start a new program";
    case 34: return "libcuda.so.1 is the toolkit's stub, so take its folder off LD_LIBRARY_PATH";
    case 100: return "check nvidia-smi and CUDA_VISIBLE_DEVICES, or use the device cpu";
    case 200:
    case 209:
    case 222:
      return fmt::format(
          "the driver is for {}, so update it, or compile with an NVRTC of that major version, which TILEWRIGHT_NVRTC "
          "can name",
          version_of(api));
    case 700:
    case 716:
    case 719: return "the process must be restarted to use the GPU again; TILEWRIGHT_CHECKED=1 finds stray accesses";
    case 803:
    case 804: return "libcuda.so.1 and the kernel's module differ in version, so reboot, or install the driver again";
    default: return "";
  }
}

std::string describe(const Driver& api, Result result) {
  const char* text = nullptr;
  api.error_string(result, &text);
  const std::string advice = advice_for(api, result);
  return fmt::format("{} (CUDA error {}){}{}", text != nullptr ? text : "unknown error", result,
                     advice.empty() ? "" : "; ", advice);
}

/// Returns why the driver cannot be used, or "".
std::string load(Driver& api) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    return "no NVIDIA driver is installed (libcuda.so.1 was not found): install one for CUDA 12 or later, give the "
           "container the GPU, or use the device cpu";
  }
  const char* missing = nullptr;
#define TW_RESOLVE(member, symbol, parameters) \
  if (!resolve(library, #symbol, api.member)) missing = #symbol;
  TW_CUDA_DRIVER(TW_RESOLVE)
#undef TW_RESOLVE
  if (missing != nullptr) return fmt::format("the NVIDIA driver lacks {}: install one for CUDA 12 or later", missing);
  const Result result = api.init(0);
  return result == 0 ? "" : "the NVIDIA driver did not start: " + describe(api, result);
}

}  // namespace

const Driver& driver() {
  static Driver api;
  static const auto* problem = new std::string(load(api));
  if (!problem->empty()) throw BackendError(*problem);
  return api;
}

void fail(Result result, const char* doing) {
  throw BackendError(fmt::format("CUDA failed while {}: {}", doing, describe(driver(), result)));
}

Handle primary_context(int index) {
  int device = 0;
  Handle context = nullptr;
  check(driver().device(&device, index), "finding the GPU");
  check(driver().retain_primary_context(&context, device), "starting the GPU's context");
  return context;
}

}  // namespace tw::runtime::cu
