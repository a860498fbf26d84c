#include "runtime/serving/bundles.hpp"

#include <algorithm>
#include <set>

#include "runtime/cache/entry.hpp"
#include "runtime/codegen.hpp"
#include "runtime/program.hpp"
#include "runtime/report.hpp"
#include "runtime/serving/known_faults.hpp"
#include "runtime/system.hpp"
#include "tilewright/serving.hpp"

namespace tw::runtime {
namespace {

constexpr std::size_t kMaxBundleBytes = std::size_t{4} << 30;
/// A tuning key that holds a size can take any number of values.
constexpr std::size_t kMaxNotedChoices = 1 << 16;

struct Shelf {
  std::mutex mutex;
  Bundle loaded;
  std::map<std::string, std::string> noted_choices;
};

Shelf& shelf() {
  static auto* instance = new Shelf;
  return *instance;
}

bool are_same(const ProgramName& a, const ProgramName& b) {
  return a.code == b.code || (!a.source.empty() && a.source == b.source);
}

/// A cubin runs on the later GPUs of its generation, except that sm_90 stands for sm_90a.
bool runs_on(const Target& target, const DeviceTraits& device) {
  if (target.kind != device.kind) return false;
  if (target.kind == Device::Kind::Cpu) return target.isa <= cpu::host_isa();
  return target.arch == device.arch ||
         (target.arch != 90 && target.arch / 10 == device.arch / 10 && target.arch < device.arch);
}

std::string choice_key(const std::string& subject, const Backend& backend) {
  const DeviceTraits& device = backend.traits;
  const std::string place = device.kind == Device::Kind::Cuda ? fmt::format("sm_{}", device.arch) : device.name;
  return fmt::format("{} {:016x}", place, checksum(subject));
}

/// In an order that does not depend on the warm-up's. Of two for the same arguments the later compiler's stays, or else
/// the earlier one.
void drop_repeats(std::vector<BundledVariant>& variants) {
  std::ranges::stable_sort(variants, std::greater(), &BundledVariant::revision);
  std::map<std::tuple<std::string, std::string, std::string, std::uint64_t>, BundledVariant> distinct;
  for (const BundledVariant& one : variants) {
    distinct.try_emplace({one.kernel, one.name.code, name_of(one.target), checksum(one.variant->plan.guard)}, one);
  }
  variants.clear();
  for (auto& [key, one] : distinct) variants.push_back(std::move(one));
}

/// For any target. Empty if no bundle is loaded.
std::optional<std::vector<BundledVariant>> variants_named(const ProgramName& name) {
  const std::lock_guard lock(shelf().mutex);
  if (shelf().loaded.variants.empty()) return std::nullopt;
  std::vector<BundledVariant> found;
  std::ranges::copy_if(shelf().loaded.variants, std::back_inserter(found),
                       [&](const BundledVariant& one) { return are_same(one.name, name); });
  return found;
}

std::string describe(const KnownFault& fault) {
  return fmt::format("is from an earlier release, which {} at {}", fault.cause, to_string(fault.loc));
}

}  // namespace

Variants bundled_variants(const ProgramName& name, const ir::Function& lowered, const Backend& backend) {
  std::vector<BundledVariant> found = variants_named(name).value_or(std::vector<BundledVariant>());
  std::ranges::stable_sort(found, std::greater(), [](const BundledVariant& one) {
    return std::tuple(one.revision, one.target.arch, one.target.isa);
  });
  Variants variants;
  for (const BundledVariant& one : found) {
    if (!runs_on(one.target, backend.traits)) continue;
    const std::optional<KnownFault> fault = known_fault(lowered, one);
    if (fault && (fault->is_likely || (!is_frozen() && has_compiler(backend.traits.kind)))) continue;
    if (fault && variants.empty()) {
      warn(fmt::format("the bundle's code for {} {}: save the bundle again", one.kernel, describe(*fault)));
    }
    variants.push_back(one.variant);
  }
  return variants;
}

std::string what_bundles_have(const ProgramName& name, const ir::Function& lowered, const Backend& backend) {
  const std::optional<std::vector<BundledVariant>> found = variants_named(name);
  if (!found) return "";
  constexpr std::string_view kAdvice = "so warm it up with this release and save the bundle again";
  std::set<std::string> targets;
  for (const BundledVariant& one : *found) {
    const std::optional<KnownFault> fault =
        runs_on(one.target, backend.traits) ? known_fault(lowered, one) : std::nullopt;
    if (fault) return fmt::format("; the bundle's code {}, {}", describe(*fault), kAdvice);
    targets.insert(name_of(one.target));
  }
  if (targets.empty()) return fmt::format("; no bundle has it, {}", kAdvice);
  return fmt::format("; the bundles have it only for {}, so warm it up on a machine like this one", join(targets));
}

bool bundles_have_gpu_code() {
  const std::lock_guard lock(shelf().mutex);
  return std::ranges::any_of(shelf().loaded.variants,
                             [](const BundledVariant& one) { return one.target.kind == Device::Kind::Cuda; });
}

std::optional<std::string> bundled_choice(const std::string& subject, const Backend& backend) {
  const std::lock_guard lock(shelf().mutex);
  const auto found = shelf().loaded.choices.find(choice_key(subject, backend));
  return found != shelf().loaded.choices.end() ? std::optional(found->second) : std::nullopt;
}

void note_choice(const std::string& subject, const Backend& backend, const std::string& winner) {
  const std::lock_guard lock(shelf().mutex);
  if (shelf().noted_choices.size() < kMaxNotedChoices) shelf().noted_choices[choice_key(subject, backend)] = winner;
}

void forget_bundles() {
  const std::lock_guard lock(shelf().mutex);
  shelf().loaded = {};
  shelf().noted_choices.clear();
}

}  // namespace tw::runtime

void tw::save_bundle(const std::string& path) {
  using namespace runtime;
  Bundle bundle;
  for (const std::shared_ptr<Program>& program : live_programs()) program->add_binaries_to(bundle);
  {
    const std::lock_guard lock(shelf().mutex);
    const Bundle& loaded = shelf().loaded;
    bundle.variants.insert(bundle.variants.end(), loaded.variants.begin(), loaded.variants.end());
    bundle.choices = shelf().noted_choices;
    bundle.choices.insert(loaded.choices.begin(), loaded.choices.end());
  }
  if (bundle.variants.empty()) {
    refuse("there is nothing to save in {}: no unchecked kernel has been compiled for a CPU or a GPU", path);
  }
  drop_repeats(bundle.variants);
  if (!replace_file(path, encode_bundle(bundle), 0444)) refuse("cannot write {}: {}", path, last_system_error());
}

void tw::load_bundle(const std::string& path) {
  using namespace runtime;
  const std::optional<std::string> bytes = read_file(path, kMaxBundleBytes);
  if (!bytes) refuse("cannot read {}: {}", path, last_system_error());
  Bundle bundle = decode_bundle(*bytes, path);
  const std::lock_guard lock(shelf().mutex);
  Bundle& loaded = shelf().loaded;
  loaded.variants.insert(loaded.variants.end(), bundle.variants.begin(), bundle.variants.end());
  drop_repeats(loaded.variants);
  loaded.choices.merge(bundle.choices);
}
