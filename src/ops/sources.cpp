#include "ops/sources.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "runtime/kernel_state.hpp"
#include "support/diagnostics.hpp"

namespace tw::ops {
namespace {

struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

constexpr EmbeddedFile kFiles[] = {
#include "embedded_kernels.inc"
};

std::string path_of(std::string_view file) { return fmt::format("<tilewright>/{}", file); }

/// Adds the file, and those that it includes. A kernel keeps its own copy of these.
void gather(std::string_view name, const std::string& generated, std::vector<SourceFile>& files) {
  const std::string path = path_of(name);
  if (std::ranges::count(files, path, &SourceFile::path) > 0) return;
  if (name == "generated.tc") return files.push_back({path, generated});
  const auto* file = std::ranges::find(kFiles, name, &EmbeddedFile::name);
  if (file == std::end(kFiles)) internal_error(fmt::format("the library has no kernel file {}", name));
  files.push_back({path, std::string(file->text)});
  constexpr std::string_view kInclude = "\n#include \"";
  for (std::string_view rest = file->text; rest.find(kInclude) != std::string_view::npos;) {
    rest.remove_prefix(rest.find(kInclude) + kInclude.size());
    gather(rest.substr(0, rest.find('"')), generated, files);
  }
}

std::string key_of(const LibraryKernel& wanted) {
  std::string key = fmt::format("{} {} {} {} {} {}\n", wanted.file, wanted.name, wanted.num_warps, wanted.num_stages,
                                wanted.fuse_multiply_add, wanted.num_blocks);
  for (const auto& [name, value] : wanted.constants) key.append(name).append("=").append(value.to_string()) += '\n';
  return key += wanted.generated;
}

Kernel parse(const LibraryKernel& wanted) {
  runtime::Access::ModuleState module{.constants = wanted.constants};
  gather(wanted.file, wanted.generated, module.files_in_memory);
  module.source = std::move(module.files_in_memory.front());
  module.files_in_memory.erase(module.files_in_memory.begin());
  return runtime::Access::module(std::make_shared<const runtime::Access::ModuleState>(std::move(module)))
      .kernel(wanted.name, {.num_warps = wanted.num_warps,
                            .num_stages = wanted.num_stages,
                            .fuse_multiply_add = wanted.fuse_multiply_add,
                            .num_blocks = wanted.num_blocks});
}

}  // namespace

Kernel library_kernel(const LibraryKernel& wanted) {
  static std::mutex mutex;
  static auto* kernels = new std::unordered_map<std::string, Kernel>;
  std::string key = key_of(wanted);
  {
    const std::lock_guard lock(mutex);
    if (const auto found = kernels->find(key); found != kernels->end()) return found->second;
  }
  const Kernel kernel = parse(wanted);
  const std::lock_guard lock(mutex);
  return kernels->emplace(std::move(key), kernel).first->second;
}

}  // namespace tw::ops
