#include <fmt/core.h>

#include <cstdlib>

#include "cpu/compile.hpp"

namespace tw::cpu {
namespace {

Isa best_isa() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (!avx2) return Isa::Portable;
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  if (!avx512) return Isa::Avx2;
  if (!__builtin_cpu_supports("avx512vnni")) return Isa::Avx512;
  // Intel's cores take several steps for vdpbf16ps, where AMD's run it at the rate of an FMA.
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd") ? Isa::Avx512Bf16 : Isa::Avx512Vnni;
}

}  // namespace

std::string_view name_of(Isa isa) {
  constexpr std::string_view kNames[] = {"portable", "avx2", "avx512", "avx512_vnni", "avx512_bf16"};
  return kNames[static_cast<int>(isa)];
}

Isa host_isa() {
  const char* const wanted = std::getenv("TILEWRIGHT_CPU_ISA");
  if (wanted == nullptr || *wanted == '\0') return best_isa();
  for (const Isa isa : kAllIsas) {
    if (name_of(isa) == wanted) return std::min(isa, best_isa());
  }
  throw CallError(fmt::format(
      "TILEWRIGHT_CPU_ISA is '{}', but must be portable, avx2, avx512, avx512_vnni or avx512_bf16", wanted));
}

std::vector<std::string> compiler_flags(const CodegenOptions& options, Isa isa) {
  // The source is vectorized already, and relies on wrapping integers and on untyped memory.
  std::vector<std::string> flags = {"-O2",
                                    "-shared",
                                    "-fPIC",
                                    "-pipe",
                                    "-w",
                                    "-fwrapv",
                                    "-fno-strict-aliasing",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fno-tree-vectorize",
                                    options.fuse_multiply_add ? "-ffp-contract=fast" : "-ffp-contract=off"};
  if (isa != Isa::Portable) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mf16c", "-mbmi2"});
  if (isa >= Isa::Avx512) flags.insert(flags.end(), {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"});
  flags.insert(flags.end(), {"-Wl,--as-needed", "-lm"});
  return flags;
}

}  // namespace tw::cpu
