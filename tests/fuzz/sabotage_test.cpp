// Breaks the back end's output on purpose. The programs that CI runs must catch every kind of damage.
#include <gtest/gtest.h>

#include "cuda/thread/thread_ir.hpp"
#include "fuzz/engine/campaign.hpp"

namespace tw::fuzz {
namespace {

using cuda::thread::Code;
using cuda::thread::Instr;
using cuda::thread::Kernel;
using cuda::thread::Opcode;

struct Damage {
  const char* name;
  Opcode opcode;
  std::function<void(Instr&, Kernel&)> apply;
};

void PrintTo(const Damage& damage, std::ostream* stream) { *stream << damage.name; }

void apply_everywhere(const Damage& damage, Code& code, Kernel& kernel) {
  for (Instr& instr : code) {
    apply_everywhere(damage, instr.body, kernel);
    apply_everywhere(damage, instr.otherwise, kernel);
    if (instr.opcode == damage.opcode) damage.apply(instr, kernel);
  }
}

void drop(Instr& instr, Kernel&) { instr = {.opcode = Opcode::Group}; }
void unmask(Instr& instr, Kernel&) { instr.guard = cuda::thread::kTrue; }
void wait_for_one_less(Instr& instr, Kernel&) { ++instr.amount; }
void transpose(Instr& instr, Kernel&) { instr.transpose_a = !instr.transpose_a; }

void widen(Instr& load, Kernel& kernel) {
  const DType type = load.out[0].type;
  if (load.out.size() == 1 && size_of(type) >= 4) load.out.push_back({type, kernel.registers++});
}

void swap_lane_bits(Instr& shuffle, Kernel&) {
  Bits& lanes = shuffle.in[1].bits;
  if (lanes == 1 || lanes == 16) lanes ^= 17;
}

const Damage kDamages[] = {
    {"DropBarriers", Opcode::Barrier, drop},
    {"DropProxyFences", Opcode::ProxyFence, drop},
    {"DropMbarrierWaits", Opcode::BarrierWait, drop},
    {"WidenLoads", Opcode::LoadGlobal, widen},
    {"UnmaskStores", Opcode::StoreGlobal, unmask},
    {"SwapLaneBits", Opcode::ShuffleXor, swap_lane_bits},
    {"TransposeFragments", Opcode::LoadMatrix, transpose},
    {"LeaveACopyInFlight", Opcode::CopyAsyncWait, wait_for_one_less},
    {"LeaveAWgmmaInFlight", Opcode::WgmmaWait, wait_for_one_less},
};

class Sabotaged : public testing::TestWithParam<Damage> {};

TEST_P(Sabotaged, IsCaught) {
  const Summary summary = run({.programs = 600,
                               .devices = {Device::named("sim:sm_80"), Device::named("sim:sm_90")},
                               .shrink_attempts = 0,
                               .max_failures = 1,
                               .hook = [](Kernel& kernel) { apply_everywhere(GetParam(), kernel.code, kernel); }});
  ASSERT_EQ(summary.findings.size(), 1);
  const Finding& finding = summary.findings[0];
  const Device device = Device::named(finding.failure.device);
  EXPECT_FALSE(check(finding.sample, {&device, 1}).failure) << "it fails without the damage too";
}

INSTANTIATE_TEST_SUITE_P(, Sabotaged, testing::ValuesIn(kDamages), testing::PrintToStringParamName());

}  // namespace
}  // namespace tw::fuzz
