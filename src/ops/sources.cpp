#include "ops/sources.hpp"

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

std::string key_of(const LibraryKernel& wanted) {
  std::string key = fmt::format("{} {} {} {} {} {}\n", wanted.file, wanted.name, wanted.num_warps, wanted.num_stages,
                                wanted.fuse_multiply_add, wanted.num_blocks);
  for (const auto& [name, value] : wanted.constants) key.append(name).append("=").append(value.to_string()) += '\n';
  return key += wanted.generated;
}

Kernel parse(const LibraryKernel& wanted) {
  runtime::Access::ModuleState module{.constants = wanted.constants};
  for (const auto& [name, text] : kFiles) {
    module.files_in_memory.push_back({path_of(name), std::string(text)});
    if (name == wanted.file) module.source = module.files_in_memory.back();
  }
  if (module.source.path.empty()) internal_error(fmt::format("the library has no kernel file {}", wanted.file));
  module.files_in_memory.push_back({path_of("generated.tc"), wanted.generated});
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
