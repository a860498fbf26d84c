// Asks the processor and the operating system which features this process may use.
#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "cpu/isa.hpp"
#include "support/process.hpp"
#include "support/report.hpp"
#include "support/text.hpp"

namespace tw::cpu {
namespace {

using enum Feature;

#ifdef __aarch64__
Isa ask_processor() {
  Isa isa = Neon;
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) isa = isa.with(NeonDot);
  if ((getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0) isa = isa.with(NeonBf16);
  return isa;
}

bool is_allowed_tiles() { return false; }
bool has_quick_bf16() { return true; }
#else
Isa ask_processor() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) return X86;
  // Clang 14 has no names for the later features.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  const Isa narrow = (eax >> 4 & 1) != 0 ? AvxVnni : Avx2;
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return narrow;
  }
  if (!__builtin_cpu_supports("avx512vnni")) return narrow.with(Avx512);
  if (!__builtin_cpu_supports("avx512bf16")) return narrow.with(Avx512Vnni);
  constexpr unsigned kTilesOfBf16AndBytes = 1U << 22 | 1U << 24 | 1U << 25;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  return narrow.with((edx & kTilesOfBf16AndBytes) == kTilesOfBf16AndBytes ? Amx : Avx512Bf16);
}

/// Linux gives AMX's registers only to a process that asks, and refuses if one of its signal stacks is too small.
bool is_allowed_tiles() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool is_allowed = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return is_allowed;
}

/// Intel's cores take several steps for vdpbf16ps, where AMD's run it at the rate of an FMA.
bool has_quick_bf16() { return __builtin_cpu_is("amd"); }
#endif

Isa allowed_isa() {
  static const Isa present = ask_processor();
  Isa isa = present;
  if (const std::string name = environment("TILEWRIGHT_CPU_ISA"); !name.empty()) {
    const std::optional<Isa> wanted = parse_isa(name);
    if (!wanted) {
      refuse("TILEWRIGHT_CPU_ISA is '{}', but must be one of {}, or several joined by '+'", name,
             join(native_features(), [](Isa feature) { return name_of(feature); }));
    }
    isa = isa.within(wanted->with(native_features().front()));
  }
  if (isa.has(Amx) && is_allowed_tiles()) return isa;
  return has_quick_bf16() ? isa.without(Amx) : isa.without(Amx).without(Avx512Bf16);
}

}  // namespace

bool can_run(Isa isa) { return allowed_isa().includes(isa); }

Isa host_isa() {
  const Isa isa = allowed_isa();
  // Wide vectors have no use for it, and their bundles should not depend on it.
  return isa.has(Avx512) ? isa.without(AvxVnni) : isa;
}

}  // namespace tw::cpu
