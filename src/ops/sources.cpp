#include "ops/sources.hpp"

#include <algorithm>

#include "runtime/kernel/kernel_state.hpp"
#include "support/diagnostics.hpp"

namespace tw::ops {
namespace {

using runtime::Access;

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

runtime::Key key_of(const LibraryKernel& wanted) {
  const auto& [file, name, constants, generated, num_warps, num_stages, fuse_multiply_add, num_blocks, assumes_nothing,
               dependent_launch, constant_tensors, schedule, min_blocks, is_sequel] = wanted;
  runtime::Key key;
  for (const std::string_view text : {file, name, std::string_view(generated)}) key.add_text(text);
  for (const int option : {num_warps, num_stages, int{fuse_multiply_add}, num_blocks, int{assumes_nothing},
                           int{dependent_launch}, schedule, min_blocks, int{is_sequel}, count(constant_tensors)})
    key.add(option);
  for (const std::string& tensor : constant_tensors) key.add_text(tensor);
  for (const NamedConstant& constant : constants) {
    key.add_text(constant.name);
    key.add_constant(constant.value);
  }
  return key;
}

std::shared_ptr<const Access::KernelState> parse(const LibraryKernel& wanted) {
  Access::ModuleState module{.constants = wanted.constants, .is_users = false, .is_sequel = wanted.is_sequel};
  gather(wanted.file, wanted.generated, module.files_in_memory);
  module.source = std::move(module.files_in_memory.front());
  module.files_in_memory.erase(module.files_in_memory.begin());
  const Kernel kernel = Access::module(std::make_shared<const Access::ModuleState>(std::move(module)))
                            .kernel(wanted.name, {.num_warps = wanted.num_warps,
                                                  .num_stages = wanted.num_stages,
                                                  .fuse_multiply_add = wanted.fuse_multiply_add,
                                                  .num_blocks = wanted.num_blocks,
                                                  .schedule = wanted.schedule,
                                                  .dependent_launch = wanted.dependent_launch,
                                                  .constant_tensors = wanted.constant_tensors,
                                                  .min_blocks = wanted.min_blocks});
  auto state = std::make_shared<Access::KernelState>(Access::state(kernel));
  state->assumes_nothing = wanted.assumes_nothing;
  return state;
}

}  // namespace

Kernel library_kernel(const LibraryKernel& wanted) {
  runtime::ContextState& context = runtime::current_context();
  const runtime::Key key = key_of(wanted);
  std::shared_ptr<const void> state = context.find_kernel(key);
  if (!state) state = context.keep_kernel(key, parse(wanted));
  return Access::kernel(std::static_pointer_cast<const Access::KernelState>(std::move(state)));
}

}  // namespace tw::ops
