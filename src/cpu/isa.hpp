// The instructions that generated code may use, as a set of features.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tw::cpu {

/// X86 and Neon are what every processor of their architecture has. Code with a later feature is the better choice.
enum class Feature : std::uint8_t { X86, Avx2, AvxVnni, Avx512, Avx512Vnni, Avx512Bf16, Amx, Neon, NeonDot, NeonBf16 };

class Isa {
 public:
  Isa() = default;
  /// With the features that it builds on.
  Isa(Feature feature);

  bool has(Feature feature) const { return (bits_ >> static_cast<int>(feature) & 1) != 0; }
  bool includes(Isa other) const { return (other.bits_ & ~bits_) == 0; }
  Isa with(Isa other) const { return from_bits(bits_ | other.bits_); }
  Isa within(Isa other) const { return from_bits(bits_ & other.bits_); }
  Isa without(Feature feature) const { return from_bits(bits_ & ~(1U << static_cast<int>(feature))); }

  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const Isa&) const = default;

 private:
  static Isa from_bits(unsigned bits);

  std::uint16_t bits_ = 0;
};

/// Such as "avx2" or "neon_dot+neon_bf16": the features that no other of them builds on. Bundles store these names.
std::string name_of(Isa isa);
std::optional<Isa> parse_isa(std::string_view name);

/// Each feature of this build's architecture, the baseline first.
std::vector<Isa> native_features();

/// Whether this process may run such code: the processor has the features, and TILEWRIGHT_CPU_ISA allows them.
bool can_run(Isa isa);
/// Those of them that kernels are compiled for.
Isa host_isa();

inline int register_bytes(Isa isa) { return isa.has(Feature::Avx512) ? 64 : (isa.has(Feature::Avx2) ? 32 : 16); }
inline int vector_registers(Isa isa) { return isa.has(Feature::Avx512) || isa.has(Feature::Neon) ? 32 : 16; }

}  // namespace tw::cpu
