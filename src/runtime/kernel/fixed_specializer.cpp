#include <numeric>

#include "runtime/access.hpp"
#include "runtime/kernel/specializer.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

class FixedSpecializer final : public Specializer {
 public:
  explicit FixedSpecializer(std::vector<Specialization> all) : all_(std::move(all)) {}

  const Signature& signature() const override { return all_.front().signature; }
  bool has_types() const override { return true; }

  const Specialization& find(std::span<const Arg>, std::size_t config, std::optional<Device>) override {
    return all_[config];
  }
  const Specialization& find(const std::vector<Promise>&, std::size_t config, Device) override { return all_[config]; }

  Candidates candidates(std::span<const Arg>, std::optional<Device>) const override {
    return Candidates::all(all_.size());
  }
  Candidates candidates(const std::vector<Promise>&, Device) const override { return Candidates::all(all_.size()); }

  Arguments bind(const Specialization& specialization, std::span<const Arg> args, Bits* values,
                 Extent* extents) const override {
    specialization.signature.bind_all(args, values, extents);
    return {{values, specialization.signature.parameters().size()}, extents};
  }

  Arg converted(int index, const Arg& arg) const override {
    const bool is_omitted = Access::kind(arg) == Access::ArgKind::Omitted;
    if (is_omitted && fallback(index) == nullptr) return arg;
    Bits bits = 0;
    Extent extent{};
    signature().bind(index, is_omitted ? Arg(*fallback(index)) : arg, bits, extent);
    // To the tuner a null pointer is no buffer, even if it is a tensor's.
    return signature().argument_for(index, bits, bits == 0 ? Extent{} : extent);
  }

  const Constant* fallback(int index) const override {
    const std::optional<Constant>& value = signature().parameters()[index].default_value;
    return value ? &*value : nullptr;
  }

 private:
  std::vector<Specialization> all_;
};

}  // namespace

Candidates Candidates::all(std::size_t configs) {
  Candidates every{std::vector<std::size_t>(configs)};
  std::iota(every.configs.begin(), every.configs.end(), 0);
  return every;
}

std::shared_ptr<Specializer> fixed_specializer(std::vector<Specialization> specializations) {
  const Signature& first = specializations.front().signature;
  for (int config = 1; config < count(specializations); ++config) {
    const Signature& own = specializations[config].signature;
    if (first.has_same_parameters(own)) continue;
    refuse("configuration {} declares {}, which differs from the first one's {}", config, own.to_string(),
           first.to_string());
  }
  return std::make_shared<FixedSpecializer>(std::move(specializations));
}

}  // namespace tw::runtime
