#include "runtime/compile/program.hpp"

#include <algorithm>

#include "front/ptx/emulate.hpp"
#include "ir/text.hpp"
#include "passes/messages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/compile/checked.hpp"
#include "runtime/messages/launch.hpp"
#include "support/hash.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// Those that release 0.1 did not have, where they are set.
std::string later_options(const CodegenOptions& options) {
  std::string text = options.cooperative ? " cooperative" : "";
  if (options.path_of_arch > 0) text += fmt::format(" path {}", options.path_of_arch);
  if (options.is_sequel) text += " sequel";
  for (const std::string& tensor : options.constant_tensors) text += fmt::format(" constant {}", tensor);
  return text;
}

/// A binary is right with any of these, so a bundle's names leave them out.
std::string later_hints(const CodegenOptions& options) {
  return fmt::format("schedule {} dependent {} blocks {}\n", options.schedule, options.dependent_launch,
                     options.min_blocks);
}

std::string text_of(const ir::Function& function, const CodegenOptions& options) {
  // Naming every member makes a new option a compile error here, rather than a hole in the key.
  const auto& [num_warps, num_stages, fuse_multiply_add, force_sm80_path, num_blocks, checked, cooperative,
               path_of_arch, schedule, dependent_launch, constant_tensors, min_blocks, is_sequel] = options;
  return fmt::format("warps {} stages {} fuse {} sm80 {} blocks {} checked {}{}\n{}", num_warps, num_stages,
                     fuse_multiply_add, force_sm80_path, num_blocks, checked, later_options(options),
                     ir::print(function));
}

/// Bundles hold these hashes. So the text for the source never changes: a new option is added only where it is set.
ProgramNames names_in_bundles(const ir::Function& function, const CodegenOptions& options, const std::string& identity,
                              const Origin& origin) {
  const auto& [num_warps, num_stages, fuse_multiply_add, force_sm80_path, num_blocks, checked, cooperative,
               path_of_arch, schedule, dependent_launch, constant_tensors, min_blocks, is_sequel] = options;
  const auto checksum = [](const std::string& text) { return fmt::format("{:016x}", checksum_of_version_1(text)); };
  // A binary numbers its asserts and prints by their order in the IR.
  if (origin.text.empty() || checked || !passes::message_sites(function).empty())
    return {{digest(identity)}, {checksum(identity)}};
  const std::string source =
      fmt::format("{} {} {} {} {} {}{}\n{}", function.name, num_warps, num_stages, fuse_multiply_add, force_sm80_path,
                  num_blocks, later_options(options), origin.text);
  return {{digest(identity), digest(source)}, {checksum(identity), checksum(source)}};
}

Details details_of(const ir::Function& function, const CodegenOptions& options, const Origin& origin) {
  Details details;
  for (const auto& [name, value] : origin.constants) details.push_back({name, value.to_string()});
  for (const Signature signature(function, {}); const Parameter& parameter : signature.parameters()) {
    const bool is_pointer = parameter.kind == Parameter::Kind::Pointer;
    details.push_back({parameter.name, fmt::format("{}{}", name_of(*parameter.dtype), is_pointer ? "*" : "")});
  }
  if (options.num_warps > 0) details.push_back({"num_warps", std::to_string(options.num_warps)});
  if (options.num_stages > 0) details.push_back({"num_stages", std::to_string(options.num_stages)});
  return details;
}

CodegenOptions with_smaller_clusters(CodegenOptions options, const ClusterTooLarge& refusal) {
  if (options.num_blocks > 0 && refusal.blocks > options.num_blocks) throw refusal;
  options.num_blocks = refusal.blocks / 2;
  return options;
}

int checked_hint(const char* name, int of_config, int of_kernel, int most) {
  const int value = of_config != 0 ? of_config : of_kernel;
  if (value < 0 || value > most) refuse("{} is {}, but must be from 1 to {}, or 0 for any", name, value, most);
  return value;
}

}  // namespace

CodegenOptions codegen_options(const KernelOptions& options, const Config& config) {
  constexpr int kMaxStages = 64;
  constexpr int kMaxArch = 999;
  constexpr int kMaxBlocks = 32;
  return {checked_hint("num_warps", config.num_warps, options.num_warps, kMaxWarps),
          checked_hint("num_stages", config.num_stages, options.num_stages, kMaxStages),
          options.fuse_multiply_add,
          options.force_sm80_path,
          checked_hint("num_blocks", 0, options.num_blocks, kMaxClusterBlocks),
          options.checked || checks_every_kernel(),
          options.cooperative,
          checked_hint("path_of_arch", 0, options.path_of_arch, kMaxArch),
          checked_hint("schedule", 0, options.schedule, kLastSchedule),
          options.dependent_launch,
          options.constant_tensors,
          checked_hint("min_blocks", 0, options.min_blocks, kMaxBlocks)};
}

std::shared_ptr<Program> Program::intern(ContextState& context, ir::Function lowered, const CodegenOptions& options,
                                         const Origin& origin) {
  const std::string text = text_of(lowered, options);
  // Messages quote the sources, so programs that differ only there are still kept apart.
  std::string key = later_hints(options) + digest(text);
  for (const auto& source : lowered.sources) key += digest(source->path) + digest(source->text);
  return context.intern(digest(key),
                        [&] { return std::make_shared<Program>(context, std::move(lowered), options, text, origin); });
}

Program::Program(ContextState& context, ir::Function lowered, const CodegenOptions& options, const std::string& text,
                 const Origin& origin)
    : context_(context.shared_from_this()),
      lowered_(std::move(lowered)),
      options_(options),
      identity_(later_hints(options) + text),
      names_(names_in_bundles(lowered_, options, text, origin)),
      details_(origin.is_users ? details_of(lowered_, options, origin) : Details()) {
  if (options.checked) with_checks_ = with_checks(lowered_);
}

const Executable& Program::executable(Backend& backend, const Knowledge& knowledge) {
  const std::lock_guard lock(compiling_);
  // A stand-in ends with the freeze, which another thread may end at any time.
  while (true) {
    if (const Executable* loaded = find(backend, knowledge)) return *loaded;
    for (auto draft = draft_or_load(backend, knowledge, options_); draft; draft = load_assembled(std::move(*draft))) {
      assemble(*draft);
    }
  }
}

std::optional<Draft> Program::start(Backend& backend, const Knowledge& knowledge) {
  const std::lock_guard lock(compiling_);
  return find(backend, knowledge) != nullptr ? std::nullopt : draft_or_load(backend, knowledge, options_);
}

void Program::finish(Draft draft) {
  for (std::optional<Draft> next = std::move(draft); next && find(*next->backend, next->knowledge) == nullptr;) {
    assemble(*next);
    const std::lock_guard lock(compiling_);
    next = load_assembled(std::move(*next));
  }
}

const Executable* Program::find_ready(Backend& backend, const Knowledge& knowledge) {
  const std::lock_guard lock(compiling_);
  const Executable* loaded = find(backend, knowledge);
  return loaded != nullptr ? loaded : load_ready(backend, knowledge, true);
}

std::string Program::alternatives(const Backend& backend) const {
  return context_->bundles.alternatives(names_, lowered_, backend);
}

void Program::add_binaries_to(Bundle& bundle) const {
  if (options_.checked) return;
  const BriefLock lock(this);
  for (const auto& [target, variant] : variants_) {
    if (!variant->binary.empty()) bundle.variants.push_back({lowered_.name, names_.current, target, variant});
  }
  for (const Loaded& one : loaded_) {
    if (!one.variant->binary.empty()) bundle.machine_sizes.insert(one.backend->traits.multiprocessors);
  }
}

Variants Program::ready_for(const Backend& backend, bool is_last_resort) const {
  Variants ready;
  for (const auto& [target, variant] : variants_) {
    const auto is_it = [&, it = variant](const Loaded& one) { return one.backend == &backend && one.variant == it; };
    const bool has_its_code = !variant->binary.empty() && target == backend.target();
    if (has_its_code || std::ranges::any_of(loaded_, is_it)) ready.push_back(variant);
  }
  for (auto& variant : context_->bundles.variants(names_, lowered_, backend, is_last_resort)) {
    ready.push_back(std::move(variant));
  }
  return ready;
}

const Executable* Program::load_ready(Backend& backend, const Knowledge& knowledge, bool takes_stand_in) {
  const Variants ready = ready_for(backend, takes_stand_in);
  for (const auto& variant : ready) {
    try {
      if (matches(variant->plan.guard, knowledge)) return &load(backend, variant, variant->plan.guard);
    } catch (const BackendError&) {
      // A bundle's code may need a newer driver or C library. If there is no other way, loading it again will say so.
    }
  }
  std::exception_ptr failure;
  for (const auto& variant : takes_stand_in ? stand_ins(ready, knowledge) : Variants()) {
    try {
      return &load(backend, variant, guard_for_all(ready, knowledge), context_->is_frozen());
    } catch (const BackendError&) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return nullptr;
}

void Program::refuse_frozen(const Backend& backend, const Knowledge& knowledge) const {
  if (const Variants ready = ready_for(backend, true); !ready.empty()) {
    throw Unprepared(why_none_stands_in(ready, knowledge, lowered_));
  }
  const std::string difference = context_->prepared_calls.difference(lowered_.name, details_);
  throw Unprepared(fmt::format("compiling is frozen, and {} was not prepared for {}{}{}{}", lowered_.name,
                               backend.traits.name, difference.empty() ? "" : ": ", difference, alternatives(backend)));
}

std::optional<Draft> Program::draft_or_load(Backend& backend, const Knowledge& knowledge, CodegenOptions options) {
  if (load_ready(backend, knowledge, false) != nullptr) return std::nullopt;
  const bool is_frozen = context_->is_frozen();
  const bool may_compile = !is_frozen && has_compiler(backend.traits.kind);
  if (!may_compile && load_ready(backend, knowledge, true) != nullptr) return std::nullopt;
  if (is_frozen) refuse_frozen(backend, knowledge);

  const Target target = backend.target();
  const bool has_binary = target.kind == Device::Kind::Cpu || target.kind == Device::Kind::Cuda;
  const auto suits = [&](const Guard& guard) { return matches(guard, knowledge); };
  if (auto stored = has_binary ? DiskCache(cache_key(options, target)).find(suits) : std::nullopt) {
    try {
      adopt(backend, std::move(*stored));
      ++context_->disk_hits;
      return std::nullopt;
    } catch (const ClusterTooLarge& refusal) {
      return draft_or_load(backend, knowledge, with_smaller_clusters(options, refusal));
    } catch (const BackendError&) {
      // An entry that does not load is a miss. If the device is at fault, a fresh binary will say so.
    }
  }

  ++context_->compiles;
  if (target.kind == Device::Kind::Interpreter) {
    std::shared_ptr<const ir::Function> function = reference();
    if (ir::contains(function->body(), ir::OpKind::InlinePtx))
      function = std::make_shared<ir::Function>(front::emulate_inline_ptx(*function));
    adopt(backend, {.plan = {.cooperative = options_.cooperative}, .function = function});
    return std::nullopt;
  }
  Generated generated = generate(*optimized(), knowledge, options, target);
  if (has_binary) return Draft{&backend, knowledge, options, std::move(generated)};
  generated.variant.function = optimized_;
  adopt(backend, std::move(generated.variant));
  return std::nullopt;
}

std::shared_ptr<const ir::Function> Program::reference() {
  if (reference_) return reference_;
  auto made = std::make_shared<const ir::Function>(passes::finish(to_compile()));
  const BriefLock lock(this);
  return reference_ = std::move(made);
}

std::shared_ptr<const ir::Function> Program::optimized() {
  if (optimized_) return optimized_;
  auto made = std::make_shared<const ir::Function>(passes::optimize(*reference()));
  const BriefLock lock(this);
  return optimized_ = std::move(made);
}

void Program::assemble(Generated& generated, const CodegenOptions& options, const Target& target) const {
  generated.variant.binary = runtime::assemble(generated.source, options_, target).binary;
  DiskCache(cache_key(options, target)).store(generated.variant);
}

void Program::assemble(Draft& draft) const { assemble(draft.generated, draft.options, draft.backend->target()); }

const Variant* Program::variant_for(const Target& target, const Knowledge& knowledge) const {
  for (const auto& [its_target, variant] : variants_) {
    if (its_target == target && matches(variant->plan.guard, knowledge)) return variant.get();
  }
  return nullptr;
}

const Variant& Program::keep(const Target& target, Variant made) {
  auto variant = std::make_shared<const Variant>(std::move(made));
  const BriefLock lock(this);
  return *variants_.emplace_back(target, std::move(variant)).second;
}

Generated Program::start_ahead(const Target& target, const Knowledge& knowledge) {
  const std::lock_guard lock(compiling_);
  const Variant* ready = variant_for(target, knowledge);
  if (ready == nullptr) {
    if (context_->is_frozen()) return {};
    const auto suits = [&](const Guard& guard) { return matches(guard, knowledge); };
    std::optional<Variant> stored = DiskCache(cache_key(options_, target)).find(suits);
    if (!stored) return generate(*optimized(), knowledge, options_, target);
    ++context_->disk_hits;
    ready = &keep(target, std::move(*stored));
  }
  return {.variant = {.plan = ready->plan}};
}

void Program::finish_ahead(Generated generated, const Target& target, const Knowledge& knowledge) {
  const std::lock_guard lock(compiling_);
  if (variant_for(target, knowledge) != nullptr) return;
  ++context_->compiles;
  assemble(generated, options_, target);
  keep(target, std::move(generated.variant));
}

std::optional<Draft> Program::load_assembled(Draft draft) {
  try {
    adopt(*draft.backend, std::move(draft.generated.variant));
    return std::nullopt;
  } catch (const ClusterTooLarge& refusal) {
    return draft_or_load(*draft.backend, draft.knowledge, with_smaller_clusters(draft.options, refusal));
  }
}

std::string Program::cache_key(const CodegenOptions& options, const Target& target) const {
  return toolchain_identity(options, target) + '\n' +
         (options == options_ ? identity_ : later_hints(options) + text_of(lowered_, options));
}

void Program::adopt(Backend& backend, Variant made) {
  auto variant = std::make_shared<const Variant>(std::move(made));
  const Target target = backend.target();
  load(backend, variant, variant->plan.guard);
  const BriefLock lock(this);
  variants_.emplace_back(target, std::move(variant));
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
  if (!details_.empty()) context_->prepared_calls.note(lowered_.name, details_);
  const BriefLock lock(this);
  loaded_.push_back(
      {&backend, guard, variant, executable, is_only_while_frozen, newest_.load(std::memory_order_relaxed)});
  newest_.store(&loaded_.back(), std::memory_order_release);
  return *executable;
}

}  // namespace tw::runtime
