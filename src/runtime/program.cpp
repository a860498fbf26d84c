#include "runtime/program.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/text.hpp"
#include "passes/messages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/cache/entry.hpp"
#include "runtime/checked.hpp"
#include "runtime/codegen.hpp"
#include "runtime/messages/launch.hpp"
#include "runtime/report.hpp"
#include "runtime/serving/bundles.hpp"

namespace tw::runtime {
namespace {

struct Registry {
  static constexpr std::size_t kRecent = 32;

  std::mutex mutex;
  std::unordered_map<std::string, std::weak_ptr<Program>> programs;
  std::size_t size_after_sweep = 0;
  std::array<std::shared_ptr<Program>, kRecent> recent;
  std::size_t created = 0;
  std::set<std::shared_ptr<Program>> warm;
};

/// Never destroyed: at exit the CUDA driver may be gone before it.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

/// Those that release 0.1 did not have, where they are set.
std::string later_options(const CodegenOptions& options) {
  return (options.cooperative ? " cooperative" : "") +
         (options.path_of_arch > 0 ? fmt::format(" path {}", options.path_of_arch) : "");
}

std::string identity_of(const ir::Function& function, const CodegenOptions& options) {
  // Naming every member makes a new option a compile error here, rather than a hole in the key.
  const auto& [num_warps, num_stages, fuse_multiply_add, force_sm80_path, num_blocks, checked, cooperative,
               path_of_arch] = options;
  return fmt::format("warps {} stages {} fuse {} sm80 {} blocks {} checked {}{}\n{}", num_warps, num_stages,
                     fuse_multiply_add, force_sm80_path, num_blocks, checked, later_options(options),
                     ir::print(function));
}

/// Bundles hold these hashes. So the text for the source never changes: a new option is added only where it is set.
ProgramName name_in_bundles(const ir::Function& function, const CodegenOptions& options, const std::string& identity,
                            const Origin& origin) {
  const auto hash = [](const std::string& text) { return fmt::format("{:016x}", checksum(text)); };
  const auto& [num_warps, num_stages, fuse_multiply_add, force_sm80_path, num_blocks, checked, cooperative,
               path_of_arch] = options;
  // A binary numbers its asserts and prints by their order in the IR.
  if (origin.text.empty() || checked || !passes::message_sites(function).empty()) return {hash(identity)};
  return {hash(identity),
          hash(fmt::format("{} {} {} {} {} {}{}\n{}", function.name, num_warps, num_stages, fuse_multiply_add,
                           force_sm80_path, num_blocks, later_options(options), origin.text))};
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
  constexpr int kMaxArch = 999;
  return {checked_hint("num_warps", config.num_warps, options.num_warps, kMaxWarps),
          checked_hint("num_stages", config.num_stages, options.num_stages, kMaxStages),
          options.fuse_multiply_add,
          options.force_sm80_path,
          checked_hint("num_blocks", 0, options.num_blocks, kMaxClusterBlocks),
          options.checked || checks_every_kernel(),
          options.cooperative,
          checked_hint("path_of_arch", 0, options.path_of_arch, kMaxArch)};
}

std::string to_string(const Constants& constants) {
  return join(constants, [](const NamedConstant& one) { return one.name + '=' + one.value.to_string(); });
}

Statistics& statistics() {
  static Statistics counts;
  return counts;
}

std::vector<std::shared_ptr<Program>> live_programs() {
  std::vector<std::shared_ptr<Program>> live;
  const std::lock_guard lock(registry().mutex);
  for (const auto& [key, entry] : registry().programs) {
    if (auto program = entry.lock()) live.push_back(std::move(program));
  }
  return live;
}

void keep_warm(const std::shared_ptr<Program>& program) {
  const std::lock_guard lock(registry().mutex);
  registry().warm.insert(program);
}

void forget_unused_programs() {
  decltype(Registry::recent) recent;
  decltype(Registry::warm) warm;
  const std::lock_guard lock(registry().mutex);
  recent.swap(registry().recent);
  warm.swap(registry().warm);
}

std::shared_ptr<Program> Program::intern(ir::Function lowered, const CodegenOptions& options, const Origin& origin) {
  std::string identity = identity_of(lowered, options);
  // Messages quote the sources, so programs that differ only there are still kept apart.
  std::string key = identity;
  for (const auto& source : lowered.sources) key += fmt::format("\n{} {:x}", source->path, checksum(source->text));

  Registry& all = registry();
  std::shared_ptr<Program> dropped;  // Unloading may wait for a GPU, so it comes after the lock is released.
  const std::lock_guard lock(all.mutex);
  std::weak_ptr<Program>& entry = all.programs[std::move(key)];
  if (auto existing = entry.lock()) return existing;
  auto program = std::make_shared<Program>(std::move(lowered), options, std::move(identity), origin);
  entry = program;
  dropped = std::exchange(all.recent[all.created++ % Registry::kRecent], program);
  if (all.programs.size() > 2 * all.size_after_sweep) {
    std::erase_if(all.programs, [](const auto& other) { return other.second.expired(); });
    all.size_after_sweep = all.programs.size();
  }
  return program;
}

Program::Program(ir::Function lowered, const CodegenOptions& options, std::string identity, const Origin& origin)
    : lowered_(std::move(lowered)),
      options_(options),
      identity_(std::move(identity)),
      name_(name_in_bundles(lowered_, options, identity_, origin)),
      constants_(origin.constants) {
  if (options.checked) with_checks_ = with_checks(lowered_);
}

const Executable& Program::executable(Backend& backend, const Knowledge& knowledge) {
  const std::lock_guard lock(mutex_);
  if (const Executable* loaded = find(backend, knowledge)) return *loaded;
  const Variants ready = ready_for(backend);
  for (const auto& variant : ready) {
    try {
      if (matches(variant->plan.guard, knowledge)) return load(backend, variant, variant->plan.guard);
    } catch (const BackendError&) {
      // A bundle's code may need a newer driver or C library. If there is no other way, loading it again will say so.
    }
  }
  const bool may_compile = !is_frozen() && (ready.empty() || has_compiler(backend.traits.kind));
  const Executable* stand_in = may_compile ? nullptr : load_stand_in(backend, ready, knowledge);
  if (stand_in != nullptr) return *stand_in;
  for (CodegenOptions options = options_;;) {
    try {
      return load_or_compile(backend, knowledge, options);
    } catch (const ClusterTooLarge& refusal) {
      if (options.num_blocks > 0 && refusal.blocks > options.num_blocks) throw;
      options.num_blocks = refusal.blocks / 2;
    }
  }
}

void Program::add_binaries_to(Bundle& bundle) {
  if (options_.checked) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [target, variant] : variants_) {
    if (!variant->binary.empty()) bundle.variants.push_back({lowered_.name, name_, target, variant});
  }
}

Variants Program::ready_for(const Backend& backend) const {
  Variants ready;
  for (const auto& [target, variant] : variants_) {
    const auto is_it = [&, it = variant](const Loaded& one) { return one.backend == &backend && one.variant == it; };
    const bool is_for_this_gpu = backend.traits.kind == Device::Kind::Cuda && target == backend.target();
    if (is_for_this_gpu || std::ranges::any_of(loaded_, is_it)) ready.push_back(variant);
  }
  for (auto& variant : bundled_variants(name_, lowered_, backend)) ready.push_back(std::move(variant));
  return ready;
}

const Executable* Program::load_stand_in(Backend& backend, const Variants& ready, const Knowledge& knowledge) {
  std::exception_ptr failure;
  for (const auto& variant : stand_ins(ready, knowledge)) {
    try {
      return &load(backend, variant, guard_for_all(ready, knowledge), is_frozen());
    } catch (const BackendError&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  if (!is_frozen()) return nullptr;
  if (!ready.empty()) throw Unprepared(why_none_stands_in(ready, knowledge, lowered_));
  throw Unprepared(fmt::format("compiling is frozen, and {}{}{} was not prepared for {}{}",
                               Signature(lowered_, {}).to_string(), constants_.empty() ? "" : " with ", constants_,
                               backend.traits.name, what_bundles_have(name_, lowered_, backend)));
}

const Executable& Program::load_or_compile(Backend& backend, const Knowledge& knowledge,
                                           const CodegenOptions& options) {
  const Target target = backend.target();
  const auto adopt = [&](Variant made) -> const Executable& {
    auto variant = std::make_shared<const Variant>(std::move(made));
    const Executable& loaded = load(backend, variant, variant->plan.guard);
    variants_.emplace_back(target, std::move(variant));
    return loaded;
  };
  if (target.kind != Device::Kind::Cpu && target.kind != Device::Kind::Cuda)
    return adopt(compile(target, knowledge, options));

  const std::string identity = options == options_ ? identity_ : identity_of(lowered_, options);
  const DiskCache cache(toolchain_identity(options, target) + '\n' + identity);
  if (auto stored = cache.find([&](const Guard& guard) { return matches(guard, knowledge); })) {
    try {
      const Executable& loaded = adopt(std::move(*stored));
      ++statistics().disk_hits;
      return loaded;
    } catch (const ClusterTooLarge&) {
      throw;
    } catch (const BackendError&) {
      // An entry that does not load is a miss. If the device is at fault, a fresh binary will say so.
    }
  }
  Variant variant = compile(target, knowledge, options);
  cache.store(variant);
  return adopt(std::move(variant));
}

const Executable& Program::load(Backend& backend, const std::shared_ptr<const Variant>& variant, const Guard& guard,
                                bool is_only_while_frozen) {
  std::shared_ptr<const Executable> executable;
  for (const Loaded& earlier : loaded_) {
    if (earlier.backend == &backend && earlier.variant == variant) executable = earlier.executable;
  }
  if (!executable) {
    std::unique_ptr<Executable> fresh = with_message_log(backend.load(variant), backend, to_compile());
    executable = options_.checked ? with_bounds(std::move(fresh), lowered_) : std::move(fresh);
  }
  loaded_.push_back(
      {&backend, guard, variant, std::move(executable), is_only_while_frozen, newest_.load(std::memory_order_relaxed)});
  newest_.store(&loaded_.back(), std::memory_order_release);
  return *loaded_.back().executable;
}

Variant Program::compile(const Target& target, const Knowledge& knowledge, const CodegenOptions& options) {
  ++statistics().compiles;
  check_portable(lowered_, target);
  if (!reference_) reference_ = std::make_shared<const ir::Function>(passes::finish(to_compile()));
  if (target.kind == Device::Kind::Interpreter)
    return {.plan = {.cooperative = options_.cooperative}, .function = reference_};

  if (!optimized_) optimized_ = std::make_shared<const ir::Function>(passes::optimize(*reference_));
  Generated generated = generate(*optimized_, knowledge, options, target);
  if (target.kind == Device::Kind::Simulator) {
    generated.variant.function = optimized_;
  } else {
    generated.variant.binary = assemble(generated.source, options_, target).binary;
  }
  return std::move(generated.variant);
}

}  // namespace tw::runtime
