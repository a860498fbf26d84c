#include "cpu/isa.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tw::cpu {
namespace {

using enum Feature;

struct Traits {
  Feature feature;
  std::string_view name;
  Feature builds_on;  ///< Itself for a baseline.
};

constexpr Traits kFeatures[] = {{X86, "portable", X86},
                                {Avx2, "avx2", X86},
                                {AvxVnni, "avx_vnni", Avx2},
                                {Avx512, "avx512", Avx2},
                                {Avx512Vnni, "avx512_vnni", Avx512},
                                {Avx512Bf16, "avx512_bf16", Avx512Vnni},
                                {Amx, "amx", Avx512Bf16},
                                {Neon, "neon", Neon},
                                {NeonDot, "neon_dot", Neon},
                                {NeonBf16, "neon_bf16", Neon}};

#ifdef __aarch64__
constexpr Feature kBaseline = Neon;
#else
constexpr Feature kBaseline = X86;
#endif

}  // namespace

Isa::Isa(Feature feature) : bits_(1U << static_cast<int>(feature)) {
  const Feature below = std::ranges::find(kFeatures, feature, &Traits::feature)->builds_on;
  if (below != feature) bits_ |= Isa(below).bits_;
}

Isa Isa::from_bits(unsigned bits) {
  Isa isa;
  isa.bits_ = bits;
  return isa;
}

std::string name_of(Isa isa) {
  std::string name;
  for (const Traits& one : kFeatures) {
    const auto implies_it = [&](const Traits& other) {
      return &other != &one && other.builds_on == one.feature && isa.has(other.feature);
    };
    if (isa.has(one.feature) && std::ranges::none_of(kFeatures, implies_it))
      name.append(name.empty() ? "" : "+").append(one.name);
  }
  return name;
}

std::optional<Isa> parse_isa(std::string_view name) {
  std::optional<Isa> isa;
  for (const std::string_view part : split(name, '+')) {
    const Traits* found = std::ranges::find(kFeatures, part, &Traits::name);
    if (found == std::end(kFeatures)) return std::nullopt;
    isa = isa.value_or(Isa()).with(found->feature);
  }
  return isa;
}

std::vector<Isa> native_features() {
  std::vector<Isa> features;
  for (const Traits& one : kFeatures) {
    if (Isa(one.feature).has(kBaseline)) features.emplace_back(one.feature);
  }
  return features;
}

}  // namespace tw::cpu
