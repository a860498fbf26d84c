// NVRTC tells the mangled name of any kernel that it is asked about. So the type of a user's kernel, even one that is
// extern "C", is learnt by asking about an instance of a template that takes that type.
#include "runtime/cuda_module/binary.hpp"

#include <cxxabi.h>

#include <algorithm>

#include "runtime/cache/disk_cache.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "support/hash.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

constexpr std::string_view kProbe = "tilewright_type_of";

/// The cache's key cannot hold the user's own headers. Those of the toolkit change with NVRTC.
bool reads_users_files(std::string_view source, const CudaOptions& options) {
  const auto names_files = [](const std::string& option) {
    return option.starts_with("-I") || option.find("-include") != std::string::npos;
  };
  const auto includes_own = [](std::string_view line) {
    line = trimmed(line);
    if (!line.starts_with('#')) return false;
    line = trimmed(line.substr(1));
    return line.starts_with("include") && (line.find('<') == line.npos || line.find("</") != line.npos);
  };
  return std::ranges::any_of(options.options, names_files) || std::ranges::any_of(split(source, '\n'), includes_own);
}

/// NVRTC's messages start with "FILE(LINE): error".
[[noreturn]] void report_failure(const NvrtcResult& result, const std::string& path) {
  if (result.has_bad_option) refuse("NVRTC refuses an option: {}", trimmed(result.log));
  for (const std::string_view line : split(result.log, '\n')) {
    const std::size_t close = line.find("): ");
    const std::size_t error = line.find("error", close);
    const std::size_t open = line.rfind('(', close);
    if (close == line.npos || open == line.npos || error == line.npos || line.substr(close).starts_with("): warning"))
      continue;
    const std::string file(line.substr(0, open));
    const std::string_view cause = line.substr(std::min(line.find(": ", error), line.size() - 2) + 2);
    if (file == "__nv_name_map") refuse("{} has no such kernel: {}", path, cause);
    const int number = parse_number<int>(line.substr(open + 1, close - open - 1)).value_or(1);
    throw KernelError(fmt::format("{}:{}:1: error: {}\n{}", file, number, cause, result.log), file, number, 1);
  }
  throw KernelError(fmt::format("{}:1:1: error: NVRTC failed\n{}", path, result.log), path, 1, 1);
}

/// Its entry has a line for each name.
Variant compile(const NvrtcRequest& request) {
  ++current_context().compiles;
  NvrtcResult result = run_nvrtc(request);
  if (!result.succeeded) report_failure(result, request.path);
  return {.entry = join(result.lowered_names, std::identity(), "\n"), .binary = std::move(result.cubin)};
}

/// `key` is the request's.
Variant find_or_compile(NvrtcRequest request, const std::string& key, bool is_cacheable) {
  ContextState& context = current_context();
  if (context.is_frozen()) refuse("compiling is frozen, and {} was not prepared for sm_{}", request.path, request.arch);
  if (const std::string folder = cuda_include_folder(request.arch); !folder.empty())
    request.options.push_back("-I" + folder);
  if (!is_cacheable) return compile(request);
  const DiskCache cache(fmt::format("CUDA C++ for sm_{} {} {} {}", request.arch, nvrtc_identity(request.arch),
                                    cuda_include_folder(request.arch), key));
  if (std::optional<Variant> stored = cache.find([](const Guard&) { return true; })) {
    ++context.disk_hits;
    return std::move(*stored);
  }
  Variant variant = compile(request);
  cache.store(variant);
  return variant;
}

std::shared_ptr<const Variant> variant_for(const NvrtcRequest& request, bool is_cacheable) {
  std::string words;
  for (const auto& list : {{request.path, request.source}, request.options, request.names}) {
    for (const std::string& part : list) words += fmt::format("\n{} {}", part.size(), part);
    words += ';';
  }
  const std::string key = digest(words);
  Bundles& bundles = current_context().bundles;
  if (auto bundled = is_cacheable ? bundles.module(key, request.arch) : nullptr) return bundled;
  auto variant = std::make_shared<const Variant>(find_or_compile(request, key, is_cacheable));
  if (is_cacheable) bundles.note_module(key, request.arch, variant);
  return variant;
}

/// What stands between the outermost angle brackets.
std::string probed_type(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), &std::free);
  const std::string_view text = demangled ? demangled.get() : "";
  if (text.find('<') == text.npos) throw BackendError(fmt::format("NVRTC gave the unreadable name {}", symbol));
  return std::string(text.substr(text.find('<') + 1, text.rfind('>') - text.find('<') - 1));
}

std::optional<DType> dtype_named(std::string_view name) {
  constexpr std::pair<std::string_view, DType> kTypes[] = {{"bool", boolean},
                                                           {"char", i8},
                                                           {"signed char", i8},
                                                           {"unsigned char", u8},
                                                           {"short", i16},
                                                           {"unsigned short", u16},
                                                           {"int", i32},
                                                           {"unsigned int", u32},
                                                           {"long", i64},
                                                           {"unsigned long", u64},
                                                           {"long long", i64},
                                                           {"unsigned long long", u64},
                                                           {"__half", f16},
                                                           {"__nv_bfloat16", bf16},
                                                           {"float", f32},
                                                           {"double", f64},
                                                           {"__nv_fp8_e4m3", e4m3},
                                                           {"__nv_fp8_e5m2", e5m2}};
  const auto* found = std::ranges::find(kTypes, name, &std::pair<std::string_view, DType>::first);
  return found == std::end(kTypes) ? std::nullopt : std::optional(found->second);
}

CudaParameter parameter_of(std::string_view type) {
  CudaParameter parameter{std::string(type)};
  const auto strip = [&](std::string_view suffix) {
    const bool is_there = type.ends_with(suffix);
    if (is_there) type.remove_suffix(suffix.size());
    return is_there;
  };
  strip(" restrict");
  parameter.is_pointer = strip("*") || type.find("(*)") < type.find('<');
  strip(" volatile");
  parameter.is_const = strip(" const");
  parameter.dtype = dtype_named(type);
  return parameter;
}

}  // namespace

CudaBinary compile_user_cuda(const std::string& source, const CudaOptions& options,
                             const std::vector<std::string>& kernels, int arch) {
  NvrtcRequest request = {.source = source, .path = options.path, .arch = arch, .options = options.options};
  if (request.source.starts_with("\xEF\xBB\xBF")) request.source.erase(0, 3);
  if (source.find('\0') != std::string::npos) refuse("the source of {} holds a NUL byte", options.path);
  request.source += fmt::format("\n\ntemplate <class T> __global__ void {}() {{}}\n", kProbe);
  for (const std::string& name : kernels) {
    if (name.empty() || name.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos) {
      refuse("'{}' is not the name of a kernel", name);
    }
    request.names.insert(request.names.end(), {name, fmt::format("{}<decltype({})>", kProbe, name)});
  }

  CudaBinary binary{variant_for(request, !reads_users_files(source, options))};
  const std::vector<std::string_view> symbols = split(binary.variant->entry, '\n');
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    binary.functions[kernels[i]] = {std::string(symbols.at(2 * i)), probed_type(std::string(symbols.at(2 * i + 1)))};
  }
  return binary;
}

std::vector<CudaParameter> parameters_of(std::string_view kernel, std::string_view function_type) {
  constexpr std::string_view kStart = "void (";
  if (!function_type.starts_with(kStart)) refuse("'{}' is no kernel: its type is {}", kernel, function_type);
  std::vector<CudaParameter> parameters;
  int depth = 0;
  for (std::size_t first = kStart.size(), at = first; at < function_type.size() && depth >= 0; ++at) {
    const char letter = function_type[at];
    if (letter == '<' || letter == '(') ++depth;
    if (letter == '>' || letter == ')') --depth;
    if ((depth >= 0 && (depth > 0 || letter != ',')) || at == first) continue;
    parameters.push_back(parameter_of(trimmed(function_type.substr(first, at - first))));
    first = at + 1;
    if (!parameters.back().is_pointer && !parameters.back().dtype) {
      refuse("parameter {} of {} has the type {}, but only numbers and pointers can be passed", parameters.size(),
             kernel, parameters.back().type);
    }
  }
  return parameters;
}

}  // namespace tw::runtime
