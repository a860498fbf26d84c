#include "runtime/program.hpp"

#include <unordered_map>
#include <utility>

#include "ir/text.hpp"
#include "passes/pipeline.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/cache/entry.hpp"
#include "runtime/checked.hpp"
#include "runtime/codegen.hpp"
#include "runtime/messages/launch.hpp"
#include "runtime/report.hpp"

namespace tw::runtime {
namespace {

struct Registry {
  static constexpr std::size_t kRecent = 32;

  std::mutex mutex;
  std::unordered_map<std::string, std::weak_ptr<Program>> programs;
  std::size_t size_after_sweep = 0;
  std::array<std::shared_ptr<Program>, kRecent> recent;
  std::size_t created = 0;
};

/// Never destroyed: at exit the CUDA driver may be gone before it.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

std::string identity_of(const ir::Function& function, const CodegenOptions& options) {
  // Naming every member makes a new option a compile error here, rather than a hole in the key.
  const auto& [num_warps, num_stages, fuse_multiply_add, force_sm80_path, num_blocks, checked] = options;
  return fmt::format("warps {} stages {} fuse {} sm80 {} blocks {} checked {}\n{}", num_warps, num_stages,
                     fuse_multiply_add, force_sm80_path, num_blocks, checked, ir::print(function));
}

int checked_hint(const char* name, int of_config, int of_kernel, int most) {
  const int value = of_config != 0 ? of_config : of_kernel;
  if (value < 0 || value > most) refuse("{} is {}, but must be from 1 to {}, or 0 for any", name, value, most);
  return value;
}

}  // namespace

CodegenOptions codegen_options(const KernelOptions& options, const Config& config) {
  constexpr int kMaxWarps = 32;
  constexpr int kMaxStages = 64;
  return {checked_hint("num_warps", config.num_warps, options.num_warps, kMaxWarps),
          checked_hint("num_stages", config.num_stages, options.num_stages, kMaxStages),
          options.fuse_multiply_add,
          options.force_sm80_path,
          checked_hint("num_blocks", 0, options.num_blocks, kMaxClusterBlocks),
          options.checked || checks_every_kernel()};
}

Statistics& statistics() {
  static Statistics counts;
  return counts;
}

void forget_unused_programs() {
  decltype(Registry::recent) dropped;
  const std::lock_guard lock(registry().mutex);
  dropped.swap(registry().recent);
}

std::shared_ptr<Program> Program::intern(ir::Function lowered, const CodegenOptions& options) {
  std::string identity = identity_of(lowered, options);
  // Messages quote the sources, so programs that differ only there are still kept apart.
  std::string key = identity;
  for (const auto& source : lowered.sources) key += fmt::format("\n{} {:x}", source->path, checksum(source->text));

  Registry& all = registry();
  std::shared_ptr<Program> dropped;  // Unloading may wait for a GPU, so it comes after the lock is released.
  const std::lock_guard lock(all.mutex);
  std::weak_ptr<Program>& entry = all.programs[std::move(key)];
  if (auto existing = entry.lock()) return existing;
  auto program = std::make_shared<Program>(std::move(lowered), options, std::move(identity));
  entry = program;
  dropped = std::exchange(all.recent[all.created++ % Registry::kRecent], program);
  if (all.programs.size() > 2 * all.size_after_sweep) {
    std::erase_if(all.programs, [](const auto& other) { return other.second.expired(); });
    all.size_after_sweep = all.programs.size();
  }
  return program;
}

Program::Program(ir::Function lowered, const CodegenOptions& options, std::string identity)
    : lowered_(std::move(lowered)), options_(options), identity_(std::move(identity)) {
  if (options.checked) with_checks_ = with_checks(lowered_);
}

const Executable& Program::executable(Backend& backend, const Knowledge& knowledge) {
  const Target target = backend.target();
  const std::lock_guard lock(mutex_);
  if (const Executable* loaded = find(backend, knowledge)) return *loaded;
  for (const auto& [its_target, variant] : variants_) {
    if (its_target == target && matches(variant->plan.guard, knowledge)) return load(backend, variant);
  }

  const auto adopt = [&](Variant made) -> const Executable& {
    auto variant = std::make_shared<const Variant>(std::move(made));
    const Executable& loaded = load(backend, variant);
    variants_.emplace_back(target, std::move(variant));
    return loaded;
  };
  if (target.kind != Device::Kind::Cpu && target.kind != Device::Kind::Cuda) return adopt(compile(target, knowledge));

  const DiskCache cache(toolchain_identity(options_, target) + '\n' + identity_);
  if (auto stored = cache.find([&](const Guard& guard) { return matches(guard, knowledge); })) {
    try {
      const Executable& loaded = adopt(std::move(*stored));
      ++statistics().disk_hits;
      return loaded;
    } catch (const BackendError&) {
      // An entry that does not load is a miss. If the device is at fault, a fresh binary will say so.
    }
  }
  Variant variant = compile(target, knowledge);
  cache.store(variant);
  return adopt(std::move(variant));
}

const Executable& Program::load(Backend& backend, const std::shared_ptr<const Variant>& variant) {
  std::unique_ptr<Executable> executable = with_message_log(backend.load(variant), backend, to_compile());
  if (options_.checked) executable = with_bounds(std::move(executable), lowered_);
  loaded_.push_back({&backend, variant->plan.guard, std::move(executable), newest_.load(std::memory_order_relaxed)});
  newest_.store(&loaded_.back(), std::memory_order_release);
  return *loaded_.back().executable;
}

Variant Program::compile(const Target& target, const Knowledge& knowledge) {
  ++statistics().compiles;
  check_portable(lowered_, target);
  if (!reference_) reference_ = std::make_shared<const ir::Function>(passes::finish(to_compile()));
  if (target.kind == Device::Kind::Interpreter) return {.function = reference_};

  if (!optimized_) optimized_ = std::make_shared<const ir::Function>(passes::optimize(*reference_));
  Generated generated = generate(*optimized_, knowledge, options_, target);
  if (target.kind == Device::Kind::Simulator) {
    generated.variant.function = optimized_;
  } else {
    generated.variant.binary = assemble(generated.source, options_, target).binary;
  }
  return std::move(generated.variant);
}

}  // namespace tw::runtime
