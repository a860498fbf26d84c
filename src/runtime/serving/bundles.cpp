#include "runtime/serving/bundles.hpp"

#include <algorithm>

#include "runtime/serving/known_faults.hpp"
#include "support/hash.hpp"
#include "support/locks.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// A tuning key that holds a size can take any number of values.
constexpr std::size_t kMaxNotedChoices = 1 << 16;
/// Past this, only the CudaModules that still exist are kept.
constexpr std::size_t kMaxNotedModules = 1024;

bool are_same(const ProgramName& a, const ProgramName& b) {
  return a.code == b.code || (!a.source.empty() && a.source == b.source);
}

/// A cubin runs on the later GPUs of its generation, except that sm_90 stands for sm_90a.
bool runs_on(const Target& target, const DeviceTraits& device) {
  if (target.kind != device.kind) return false;
  if (target.kind == Device::Kind::Cpu) return cpu::can_run(target.isa);
  return target.arch == device.arch ||
         (target.arch != 90 && target.arch / 10 == device.arch / 10 && target.arch < device.arch);
}

std::string choice_key(const std::string& subject, const Backend& backend) {
  const DeviceTraits& device = backend.traits;
  const std::string place = device.kind == Device::Kind::Cuda ? fmt::format("sm_{}", device.arch) : device.name;
  return fmt::format("{} {:016x}", place, checksum_of_version_1(subject));
}

/// In an order that does not depend on the warm-up's. Of two for the same arguments the later compiler's stays, or else
/// the earlier one.
void drop_repeats(std::vector<BundledVariant>& variants) {
  std::ranges::stable_sort(variants, std::greater(), &BundledVariant::revision);
  std::map<std::array<std::string, 4>, BundledVariant> distinct;
  for (const BundledVariant& one : variants) {
    distinct.try_emplace({one.kernel, one.name.code, name_of(one.target), name_of(one.variant->plan.guard)}, one);
  }
  variants.clear();
  for (auto& [key, one] : distinct) variants.push_back(std::move(one));
}

void merge(Bundle& into, const Bundle& more) {
  into.variants.insert(into.variants.end(), more.variants.begin(), more.variants.end());
  drop_repeats(into.variants);
  into.choices.insert(more.choices.begin(), more.choices.end());
  into.machine_sizes.insert(more.machine_sizes.begin(), more.machine_sizes.end());
}

std::string describe(const KnownFault& fault) {
  return fmt::format("is from an earlier release, which {} at {}", fault.cause, to_string(fault.loc));
}

}  // namespace

void Bundles::load(Bundle bundle) {
  const BriefLock lock(this);
  merge(loaded_, bundle);
}

void Bundles::add_to(Bundle& bundle) const {
  const BriefLock lock(this);
  for (const auto& [key, module] : noted_modules_) {
    bundle.variants.push_back({"CUDA C++", {key.first}, {Device::Kind::Cuda, key.second}, module});
  }
  bundle.choices = noted_choices_;
  merge(bundle, loaded_);
}

std::vector<BundledVariant> Bundles::named(const ProgramNames& names) const {
  std::vector<BundledVariant> found;
  const BriefLock lock(this);
  std::ranges::copy_if(loaded_.variants, std::back_inserter(found), [&](const BundledVariant& one) {
    return are_same(one.name, names.current) || are_same(one.name, names.in_version_1);
  });
  return found;
}

Variants Bundles::variants(const ProgramNames& names, const ir::Function& lowered, const Backend& backend,
                           bool is_last_resort) const {
  std::vector<BundledVariant> found = named(names);
  std::ranges::stable_sort(found, std::greater(), [](const BundledVariant& one) {
    return std::tuple(one.revision, one.target.arch, one.target.isa);
  });
  Variants variants;
  for (const BundledVariant& one : found) {
    if (!runs_on(one.target, backend.traits)) continue;
    const std::optional<KnownFault> fault = known_fault(lowered, one);
    if (fault && (fault->is_likely || !is_last_resort)) continue;
    if (fault && variants.empty()) {
      warn(fmt::format("the bundle's code for {} {}: save the bundle again", one.kernel, describe(*fault)));
    }
    variants.push_back(one.variant);
  }
  return variants;
}

std::string Bundles::alternatives(const ProgramNames& names, const ir::Function& lowered,
                                  const Backend& backend) const {
  if (!has_code_for(Device::Kind::Cpu) && !has_code_for(Device::Kind::Cuda)) return "";
  constexpr std::string_view kAdvice = "so warm it up with this release and save the bundle again";
  std::set<std::string> targets;
  for (const BundledVariant& one : named(names)) {
    const std::optional<KnownFault> fault =
        runs_on(one.target, backend.traits) ? known_fault(lowered, one) : std::nullopt;
    if (fault) return fmt::format("; the bundle's code {}, {}", describe(*fault), kAdvice);
    targets.insert(name_of(one.target));
  }
  if (targets.empty()) return fmt::format("; no bundle has it, {}", kAdvice);
  return fmt::format("; the bundles have it only for {}, so warm it up on a machine like this one", join(targets));
}

bool Bundles::has_code_for(Device::Kind kind) const {
  const BriefLock lock(this);
  return std::ranges::any_of(loaded_.variants, [&](const BundledVariant& one) { return one.target.kind == kind; });
}

std::set<int> Bundles::machine_sizes() const {
  const BriefLock lock(this);
  return loaded_.machine_sizes;
}

std::set<cpu::Isa, std::greater<>> Bundles::instruction_sets(const Backend& backend) const {
  std::set<cpu::Isa, std::greater<>> sets;
  const BriefLock lock(this);
  for (const BundledVariant& one : loaded_.variants) {
    if (one.target.kind == Device::Kind::Cpu && runs_on(one.target, backend.traits)) sets.insert(one.target.isa);
  }
  return sets;
}

std::optional<std::string> Bundles::choice(const std::string& subject, const Backend& backend) const {
  const BriefLock lock(this);
  const auto found = loaded_.choices.find(choice_key(subject, backend));
  return found != loaded_.choices.end() ? std::optional(found->second) : std::nullopt;
}

void Bundles::note_choice(const std::string& subject, const Backend& backend, const std::string& winner) {
  const BriefLock lock(this);
  if (noted_choices_.size() < kMaxNotedChoices) noted_choices_[choice_key(subject, backend)] = winner;
}

std::shared_ptr<const Variant> Bundles::module(const std::string& digest, int arch) const {
  for (const BundledVariant& one : named({{digest}, {digest}})) {
    if (one.target.arch == arch) return one.variant;
  }
  return nullptr;
}

void Bundles::note_module(const std::string& digest, int arch, const std::shared_ptr<const Variant>& variant) {
  const BriefLock lock(this);
  if (noted_modules_.size() >= kMaxNotedModules) {
    std::erase_if(noted_modules_, [](const auto& other) { return other.second.use_count() == 1; });
  }
  noted_modules_.try_emplace({digest, arch}, variant);
}

}  // namespace tw::runtime
