#include "cpu/isa.hpp"

#include <gmock/gmock.h>

#include "helpers/sandbox.hpp"
#include "tilewright/error.hpp"

namespace tw::test {
namespace {

using cpu::Feature;
using cpu::Isa;

TEST(Isa, NamesReadBack) {
  for (const char* name : {"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "avx512_bf16", "amx", "neon",
                           "avx_vnni+avx512_vnni", "neon_dot", "neon_bf16", "neon_dot+neon_bf16"}) {
    EXPECT_EQ(cpu::name_of(*cpu::parse_isa(name)), name);
  }
  EXPECT_EQ(cpu::parse_isa("avx2+avx512"), Isa(Feature::Avx512));
  for (const char* name : {"", "avx2+", "sm_90", "AVX2"}) EXPECT_FALSE(cpu::parse_isa(name)) << name;
}

TEST(Isa, FeaturesAreNoLadder) {
  EXPECT_TRUE(Isa(Feature::Amx).includes(Feature::Avx512Vnni));
  EXPECT_FALSE(Isa(Feature::Avx512Vnni).includes(Feature::AvxVnni));
  EXPECT_FALSE(Isa(Feature::AvxVnni).includes(Feature::Avx512));
  EXPECT_FALSE(Isa(Feature::NeonBf16).includes(Feature::NeonDot));
}

TEST(Isa, CodeForTheOtherArchitectureNeverRuns) { EXPECT_NE(cpu::can_run(Feature::X86), cpu::can_run(Feature::Neon)); }

TEST(Isa, TheVariableOnlyTakesFeaturesAway) {
  const ScopedVariable unset("TILEWRIGHT_CPU_ISA", "");
  for (const Isa feature : cpu::native_features()) {
    const bool is_present = cpu::can_run(feature);
    const ScopedVariable named("TILEWRIGHT_CPU_ISA", cpu::name_of(feature));
    EXPECT_TRUE(feature.includes(cpu::host_isa()));
    EXPECT_TRUE(is_present || cpu::host_isa() != feature);
  }
  const ScopedVariable least("TILEWRIGHT_CPU_ISA", "portable");
  EXPECT_EQ(cpu::host_isa(), cpu::native_features().front());
  const ScopedVariable misspelt("TILEWRIGHT_CPU_ISA", "avx3");
  EXPECT_THROW(cpu::host_isa(), CallError);
}

}  // namespace
}  // namespace tw::test
