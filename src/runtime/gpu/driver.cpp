#include "runtime/gpu/driver.hpp"

#include <fmt/core.h>

#include <string>

#include "runtime/gpu/library.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime::cu {
namespace {

std::string describe(const Driver& api, Result result) {
  const char* text = nullptr;
  api.error_string(result, &text);
  return fmt::format("{} (CUDA error {})", text != nullptr ? text : "unknown error", result);
}

/// Returns why the driver cannot be used, or "".
std::string load(Driver& api) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return "no NVIDIA driver is installed (libcuda.so.1 was not found)";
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
