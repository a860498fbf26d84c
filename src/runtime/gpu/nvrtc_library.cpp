#include "runtime/gpu/nvrtc_library.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "runtime/gpu/library.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "support/process.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime {
namespace {

using Form = NvrtcChoice::Form;

/// 12.0 lacks st.async, vector atomics, and the conversions of fp8 on sm_89.
constexpr std::pair kOldestVersion{12, 1};

struct Search {
  std::mutex mutex;
  std::vector<std::string> added_folders;
  std::map<int, std::optional<NvrtcChoice>> choices;  ///< By architecture.
};

Search& search() {
  static auto* instance = new Search;
  return *instance;
}

std::vector<std::string> candidates(std::vector<std::string> folders) {
  if (std::string named = environment("TILEWRIGHT_NVRTC"); !named.empty()) return {named};
  folders.emplace_back();
  for (const std::string& root : toolkit_folders()) folders.insert(folders.end(), {root + "/lib64/", root + "/lib/"});
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    for (const char* name : {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}) paths.push_back(folder + name);
  }
  return paths;
}

std::optional<Nvrtc> load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  Nvrtc api{};
  int (*version)(int*, int*) = nullptr;
  int (*count_archs)(int*) = nullptr;
  int (*list_archs)(int*) = nullptr;
  int archs = 0;
  Dl_info file{};
  const bool is_usable =
      resolve(library, "nvrtcVersion", version) && resolve(library, "nvrtcGetErrorString", api.error_string) &&
      resolve(library, "nvrtcGetNumSupportedArchs", count_archs) &&
      resolve(library, "nvrtcGetSupportedArchs", list_archs) && resolve(library, "nvrtcCreateProgram", api.create) &&
      resolve(library, "nvrtcDestroyProgram", api.destroy) && resolve(library, "nvrtcCompileProgram", api.compile) &&
      resolve(library, "nvrtcAddNameExpression", api.add_name) &&
      resolve(library, "nvrtcGetLoweredName", api.lowered_name) &&
      resolve(library, "nvrtcGetProgramLogSize", api.log_size) && resolve(library, "nvrtcGetProgramLog", api.log) &&
      resolve(library, "nvrtcGetPTXSize", api.ptx_size) && resolve(library, "nvrtcGetPTX", api.ptx) &&
      resolve(library, "nvrtcGetCUBINSize", api.cubin_size) && resolve(library, "nvrtcGetCUBIN", api.cubin) &&
      version(&api.major, &api.minor) == 0 && std::pair(api.major, api.minor) >= kOldestVersion &&
      count_archs(&archs) == 0 && dladdr(reinterpret_cast<void*>(api.compile), &file) != 0;
  if (!is_usable) {
    dlclose(library);
    return std::nullopt;
  }
  api.path = file.dli_fname;
  api.archs.resize(archs);
  list_archs(api.archs.data());
  return api;
}

/// 0 without a driver. Asking does not start the driver, so a process that only compiles may still fork.
int driver_major() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  int (*get_version)(int*) = nullptr;
  int version = 0;
  const bool answers =
      library != nullptr && resolve(library, "cuDriverGetVersion", get_version) && get_version(&version) == 0;
  return answers ? version / 1000 : 0;
}

std::optional<NvrtcChoice> use_of(const Nvrtc& api, int arch) {
  const int first_of_generation = arch / 10 * 10;
  if (std::ranges::count(api.archs, arch) > 0) return NvrtcChoice{api, Form::Cubin, arch};
  if (std::ranges::count(api.archs, first_of_generation) > 0)
    return NvrtcChoice{api, Form::EarlierCubin, first_of_generation};
  int latest = 0;
  for (const int known : api.archs) latest = known < arch ? std::max(latest, known) : latest;
  return latest > 0 ? std::optional(NvrtcChoice{api, Form::Ptx, latest}) : std::nullopt;
}

/// Of equals, the first that is found. A driver loads the cubins of any NVRTC of its own major version.
std::optional<NvrtcChoice> choose(const std::vector<std::string>& paths, int arch) {
  const int driver = driver_major();
  const auto rank = [](const NvrtcChoice& choice) {
    return std::tuple(choice.outdates_driver, choice.form, choice.api.lacks_fp8_products());
  };
  std::optional<NvrtcChoice> best;
  for (const std::string& path : paths) {
    const std::optional<Nvrtc> api = load(path);
    std::optional<NvrtcChoice> choice = api ? use_of(*api, arch) : std::nullopt;
    if (!choice) continue;
    choice->outdates_driver = driver > 0 && driver < api->major;
    if (!best || rank(*choice) < rank(*best)) best = std::move(choice);
    if (rank(*best) == std::tuple(false, Form::Cubin, false)) break;
  }
  return best;
}

}  // namespace

void add_nvrtc_folder(const std::string& folder) {
  const std::lock_guard lock(search().mutex);
  search().added_folders.push_back(folder + '/');
}

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders = {environment("CUDA_HOME"), environment("CUDA_PATH"), "/usr/local/cuda"};
  std::erase(folders, "");
  return folders;
}

const NvrtcChoice& nvrtc_for(int arch) {
  Search& all = search();
  const std::lock_guard lock(all.mutex);
  auto found = all.choices.find(arch);
  if (found == all.choices.end()) found = all.choices.emplace(arch, choose(candidates(all.added_folders), arch)).first;
  if (found->second) return *found->second;
  throw BackendError(
      "NVRTC 12.1 or later was not found: install the CUDA toolkit, or set TILEWRIGHT_NVRTC to the path of "
      "libnvrtc.so");
}

}  // namespace tw::runtime
