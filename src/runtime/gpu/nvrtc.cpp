#include "runtime/gpu/nvrtc.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "runtime/gpu/nvrtc_library.hpp"
#include "support/text.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime {
namespace {

constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;

using Form = NvrtcChoice::Form;

void check(const Nvrtc& api, int result, std::string_view log = "") {
  if (result != 0) throw BackendError(fmt::format("NVRTC failed: {}\n{}", api.error_string(result), log));
}

std::string fetch(const Nvrtc& api, void* program, Nvrtc::GetSize* get_size, Nvrtc::GetBytes* get_bytes) {
  std::size_t size = 0;
  check(api, get_size(program, &size));
  std::string bytes(size, '\0');
  check(api, get_bytes(program, bytes.data()));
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

/// `suffix` "a" admits the instructions that later GPUs lack.
NvrtcResult run_with(const NvrtcChoice& choice, const NvrtcRequest& request, std::string_view suffix) {
  const Nvrtc& api = choice.api;
  const std::string architecture =
      fmt::format("--gpu-architecture={}_{}{}", choice.form == Form::Ptx ? "compute" : "sm", choice.arch, suffix);
  std::vector<const char*> options = {architecture.c_str()};
  // Its own cache would only repeat ours.
  if (api.major >= 13) options.push_back("--no-cache");
  for (const std::string& option : request.options) options.push_back(option.c_str());

  void* program = nullptr;
  check(api, api.create(&program, request.source.c_str(), request.path.c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<void*, decltype(api.destroy)> owner(&program, api.destroy);
  for (const std::string& name : request.names) check(api, api.add_name(program, name.c_str()));
  const int status = api.compile(program, static_cast<int>(options.size()), options.data());
  NvrtcResult result = {.succeeded = status == 0, .has_bad_option = status == kInvalidOption};
  result.log = without_terminator(fetch(api, program, api.log_size, api.log));
  if (status == kInvalidOption || status == kCompilationFailed) return result;
  check(api, status, result.log);

  result.ptx = without_terminator(fetch(api, program, api.ptx_size, api.ptx));
  result.cubin = choice.form == Form::Ptx ? result.ptx + '\0' : fetch(api, program, api.cubin_size, api.cubin);
  for (const std::string& name : request.names) {
    const char* lowered = nullptr;
    check(api, api.lowered_name(program, name.c_str(), &lowered));
    result.lowered_names.emplace_back(lowered);
  }
  return result;
}

}  // namespace

std::string nvrtc_version(int arch) {
  return fmt::format("{}.{}", nvrtc_for(arch).api.major, nvrtc_for(arch).api.minor);
}

void require_nvrtc_for_driver(int arch) {
  if (!nvrtc_for(arch).outdates_driver) return;
  throw BackendError(
      fmt::format("the NVIDIA driver is too old for the code of NVRTC {}: update it, or install an NVRTC of its own "
                  "major version, such as that of pip's nvidia-cuda-nvrtc-cu12",
                  nvrtc_version(arch)));
}

std::string nvrtc_identity(int arch) {
  struct stat status {};
  stat(nvrtc_for(arch).api.path.c_str(), &status);
  return fmt::format("nvrtc {} {}", nvrtc_version(arch), status.st_size);
}

std::string cuda_include_folder(int arch) {
  const std::string& library = nvrtc_for(arch).api.path;
  const std::string own = library.substr(0, library.rfind('/') + 1) + "..";
  // The wheels of CUDA 12 keep the headers in a package of their own.
  std::vector<std::string> roots = toolkit_folders();
  roots.insert(roots.begin(), {own, own + "/../cuda_runtime"});
  for (const std::string& root : roots) {
    if (access((root + "/include/cuda_fp16.h").c_str(), R_OK) == 0) return root + "/include";
  }
  return "";
}

NvrtcResult run_nvrtc(const NvrtcRequest& request) {
  const NvrtcChoice& choice = nvrtc_for(request.arch);
  const bool has_suffix = choice.form == Form::Cubin && choice.arch >= 90;
  if (has_suffix && choice.arch == 90) return run_with(choice, request, "a");
  // Without the suffix a cubin also serves the later GPUs of its generation, so only code that needs it gets it.
  NvrtcResult result = run_with(choice, request, "");
  return result.succeeded || !has_suffix ? result : run_with(choice, request, "a");
}

NvrtcOutput compile_cuda(const std::string& source, int arch, bool fuse_multiply_add) {
  NvrtcResult result =
      run_nvrtc({.source = source,
                 .arch = arch,
                 .options = {"--std=c++17", "--ptxas-options=-v", fuse_multiply_add ? "--fmad=true" : "--fmad=false"}});
  if (!result.succeeded && nvrtc_for(arch).api.lacks_fp8_products() && result.log.find("'mma'") != std::string::npos)
    result.log +=
        fmt::format("This is NVRTC {}, and products of fp8 need 12.4 or later: install one", nvrtc_version(arch));
  if (!result.succeeded)
    check(nvrtc_for(arch).api, result.has_bad_option ? kInvalidOption : kCompilationFailed, result.log);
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
