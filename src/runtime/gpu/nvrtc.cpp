#include "runtime/gpu/nvrtc.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>
#include <mutex>

#include "runtime/gpu/library.hpp"
#include "runtime/system.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime {
namespace {

constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;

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
  int (*add_name)(void* program, const char* name);
  int (*lowered_name)(void* program, const char* name, const char** lowered);
  GetSize *log_size, *ptx_size, *cubin_size;
  GetBytes *log, *ptx, *cubin;

  int major;
  int minor;
};

std::mutex added_mutex;
std::vector<std::string> added_folders;

std::vector<std::string> candidates() {
  if (std::string named = environment("TILEWRIGHT_NVRTC"); !named.empty()) return {named};
  std::vector<std::string> folders;
  {
    const std::lock_guard lock(added_mutex);
    for (const std::string& folder : added_folders) folders.push_back(folder + '/');
  }
  folders.emplace_back();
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
        resolve(library, "nvrtcAddNameExpression", api.add_name) &&
        resolve(library, "nvrtcGetLoweredName", api.lowered_name) &&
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

std::string library_path() {
  Dl_info library{};
  return dladdr(reinterpret_cast<void*>(nvrtc().compile), &library) != 0 ? library.dli_fname : "";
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
  struct stat status {};
  stat(library_path().c_str(), &status);
  return fmt::format("nvrtc {} {}", nvrtc_version(), status.st_size);
}

std::string cuda_include_folder() {
  const std::string library = library_path();
  const std::string folder = library.substr(0, library.rfind('/') + 1) + "../include";
  return access((folder + "/cuda_fp16.h").c_str(), R_OK) == 0 ? folder : "";
}

NvrtcResult run_nvrtc(const NvrtcRequest& request) {
  const Nvrtc& api = nvrtc();
  const std::string architecture =
      fmt::format("--gpu-architecture=sm_{}{}", request.arch, request.arch == 90 ? "a" : "");
  std::vector<const char*> options = {architecture.c_str()};
  // Its own cache would only repeat ours.
  if (api.major >= 13) options.push_back("--no-cache");
  for (const std::string& option : request.options) options.push_back(option.c_str());

  void* program = nullptr;
  check(api.create(&program, request.source.c_str(), request.path.c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<void*, decltype(api.destroy)> owner(&program, api.destroy);
  for (const std::string& name : request.names) check(api.add_name(program, name.c_str()));
  const int status = api.compile(program, static_cast<int>(options.size()), options.data());
  NvrtcResult result = {.succeeded = status == 0, .has_bad_option = status == kInvalidOption};
  result.log = without_terminator(fetch(program, api.log_size, api.log));
  if (status == kInvalidOption || status == kCompilationFailed) return result;
  check(status, result.log);

  result.cubin = fetch(program, api.cubin_size, api.cubin);
  result.ptx = without_terminator(fetch(program, api.ptx_size, api.ptx));
  for (const std::string& name : request.names) {
    const char* lowered = nullptr;
    check(api.lowered_name(program, name.c_str(), &lowered));
    result.lowered_names.emplace_back(lowered);
  }
  return result;
}

NvrtcOutput compile_cuda(const std::string& source, int arch, bool fuse_multiply_add) {
  NvrtcResult result =
      run_nvrtc({.source = source,
                 .arch = arch,
                 .options = {"--std=c++17", "--ptxas-options=-v", fuse_multiply_add ? "--fmad=true" : "--fmad=false"}});
  if (!result.succeeded) check(result.has_bad_option ? kInvalidOption : kCompilationFailed, result.log);
  return {std::move(result.cubin), std::move(result.ptx), std::move(result.log)};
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
