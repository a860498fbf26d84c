#include "runtime/gpu/nvrtc.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <memory>
#include <mutex>

#include "runtime/gpu/library.hpp"
#include "runtime/system.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime {
namespace {

/// The part of nvrtc.h that we use. A program is an opaque pointer, and a result of 0 is success.
struct Nvrtc {
  using GetSize = int(void* program, std::size_t* size);
  using GetBytes = int(void* program, char* bytes);

  int (*version)(int* major, int* minor);
  const char* (*error_string)(int result);
  int (*create)(void** program, const char* source, const char* name, int header_count, const char* const* headers,
                const char* const* header_names);
  int (*destroy)(void** program);
  int (*compile)(void* program, int option_count, const char* const* options);
  GetSize *log_size, *ptx_size, *cubin_size;
  GetBytes *log, *ptx, *cubin;

  int major;
  int minor;
};

std::mutex added_mutex;
std::vector<std::string> added_folders;

std::vector<std::string> candidates() {
  if (std::string named = environment("TILEWRIGHT_NVRTC"); !named.empty()) return {named};
  std::vector<std::string> folders = {""};
  {
    const std::lock_guard lock(added_mutex);
    for (const std::string& folder : added_folders) folders.push_back(folder + '/');
  }
  for (const std::string& root : {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!root.empty()) folders.insert(folders.end(), {root + "/lib64/", root + "/lib/"});
  }
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) paths.push_back(folder + name);
  }
  return paths;
}

std::optional<Nvrtc> load_nvrtc() {
  for (const std::string& path : candidates()) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) continue;
    Nvrtc api{};
    if (resolve(library, "nvrtcVersion", api.version) && resolve(library, "nvrtcGetErrorString", api.error_string) &&
        resolve(library, "nvrtcCreateProgram", api.create) && resolve(library, "nvrtcDestroyProgram", api.destroy) &&
        resolve(library, "nvrtcCompileProgram", api.compile) &&
        resolve(library, "nvrtcGetProgramLogSize", api.log_size) && resolve(library, "nvrtcGetProgramLog", api.log) &&
        resolve(library, "nvrtcGetPTXSize", api.ptx_size) && resolve(library, "nvrtcGetPTX", api.ptx) &&
        resolve(library, "nvrtcGetCUBINSize", api.cubin_size) && resolve(library, "nvrtcGetCUBIN", api.cubin) &&
        api.version(&api.major, &api.minor) == 0 && api.major >= 12) {
      return api;
    }
    dlclose(library);
  }
  return std::nullopt;
}

const Nvrtc& nvrtc() {
  static const std::optional<Nvrtc> api = load_nvrtc();
  if (!api) {
    throw BackendError(
        "NVRTC 12 or later was not found: install the CUDA toolkit, or set TILEWRIGHT_NVRTC to the path of "
        "libnvrtc.so");
  }
  return *api;
}

void check(int result, std::string_view log = "") {
  if (result != 0) throw BackendError(fmt::format("NVRTC failed: {}\n{}", nvrtc().error_string(result), log));
}

std::string fetch(void* program, Nvrtc::GetSize* get_size, Nvrtc::GetBytes* get_bytes) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get_bytes(program, bytes.data()));
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

/// The number that stands just before `unit` in `line`, or 0.
int number_before(std::string_view line, std::string_view unit) {
  const std::size_t end = line.find(unit);
  if (end == std::string_view::npos) return 0;
  line = line.substr(0, end);
  return parse_number<int>(line.substr(line.rfind(' ') + 1)).value_or(0);
}

}  // namespace

void add_nvrtc_folder(const std::string& folder) {
  const std::lock_guard lock(added_mutex);
  added_folders.push_back(folder);
}

std::string nvrtc_version() { return fmt::format("{}.{}", nvrtc().major, nvrtc().minor); }

std::string nvrtc_identity() {
  Dl_info library{};
  struct stat status {};
  if (dladdr(reinterpret_cast<void*>(nvrtc().compile), &library) != 0) stat(library.dli_fname, &status);
  return fmt::format("nvrtc {} {}", nvrtc_version(), status.st_size);
}

NvrtcOutput compile_cuda(const std::string& source, int arch, bool fuse_multiply_add) {
  const Nvrtc& api = nvrtc();
  const std::string architecture = fmt::format("--gpu-architecture=sm_{}{}", arch, arch == 90 ? "a" : "");
  std::vector<const char*> options = {architecture.c_str(), "--std=c++17", "--ptxas-options=-v",
                                      fuse_multiply_add ? "--fmad=true" : "--fmad=false"};
  // Its own cache would only repeat ours.
  if (api.major >= 13) options.push_back("--no-cache");

  void* program = nullptr;
  check(api.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<void*, decltype(api.destroy)> owner(&program, api.destroy);
  const int result = api.compile(program, static_cast<int>(options.size()), options.data());
  std::string log = without_terminator(fetch(program, api.log_size, api.log));
  check(result, log);
  return {fetch(program, api.cubin_size, api.cubin), without_terminator(fetch(program, api.ptx_size, api.ptx)),
          std::move(log)};
}

Resources parse_resources(const std::string& log) {
  Resources resources;
  // Math functions that were not inlined have lines of their own, which count too.
  for (const std::string_view line : split(log, '\n')) {
    if (line.find("(C75") != std::string_view::npos) {
      resources.notes += fmt::format("{}\n", line);
      continue;
    }
    resources.registers = std::max(resources.registers, number_before(line, " registers"));
    resources.stack_bytes += number_before(line, " bytes stack frame");
    resources.spill_store_bytes += number_before(line, " bytes spill stores");
    resources.spill_load_bytes += number_before(line, " bytes spill loads");
  }
  return resources;
}

}  // namespace tw::runtime
