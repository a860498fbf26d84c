// Holds the simulator and the card to the same expected results, so that neither the simulator nor the printer drifts.
#include <gmock/gmock.h>

#include "cuda/thread/printer.hpp"
#include "helpers/devices.hpp"
#include "runtime/gpu/gpu_kernel.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "sim/cases.hpp"
#include "tilewright/tensor.hpp"

namespace tw::test {
namespace {

struct Case {
  std::string name;
  std::function<Writer()> write;
};

void PrintTo(const Case& item, std::ostream* stream) { *stream << item.name; }

std::vector<Case> all_cases() {
  std::vector<Case> cases = {{"registers", registers_case},
                             {"words", words_case},
                             {"control", control_case},
                             {"memory", memory_case},
                             {"matrices", matrices_case},
                             {"copy_async", copy_async_case},
                             {"tma", tma_case},
                             {"remote_stores", [] { return remote_stores_case(); }},
                             {"tall_mma", tall_mma_case},
                             {"ring", [] { return ring_case(RingFault::None); }}};
  for (const DType type : kAllDTypes) {
    if (is_narrow_float(type)) continue;
    cases.push_back({fmt::format("functions_{}", name_of(type)), [=] { return functions_case(type); }});
  }
  for (const int arch : {80, 90}) {
    cases.push_back({fmt::format("casts_sm_{}", arch), [=] { return casts_case(arch); }});
    cases.push_back({fmt::format("narrow_floats_sm_{}", arch), [=] { return narrow_floats_case(arch); }});
    cases.push_back({fmt::format("mma_sm_{}", arch), [=] { return mma_case(arch); }});
    cases.push_back({fmt::format("atomics_sm_{}", arch), [=] { return atomics_case(arch); }});
  }
  for (const auto& types : {std::pair{f16, f16}, {bf16, bf16}, {f32, f32}, {i8, i8}, {u8, i8}, {e4m3, e5m2}}) {
    cases.push_back({fmt::format("wgmma_{}_{}", name_of(types.first), name_of(types.second)),
                     [=] { return wgmma_case(types.first, types.second); }});
  }
  return cases;
}

Bytes run_on_gpu(const Writer& w, Device gpu) {
  runtime::Variant variant{w.plan, cuda::thread::entry_name(w.kernel.name)};
  variant.binary = runtime::compile_cuda(cuda::thread::print(w.kernel), gpu.compute_capability(), false).cubin;
  const Tensor memory = Tensor::from(gpu, w.image);
  const auto address = reinterpret_cast<Bits>(memory.data());
  const runtime::GpuKernel kernel(runtime::cu::primary_context(0), variant);
  kernel.run({nullptr, w.grid, {&address, 1}, gpu.multiprocessors()});
  return memory.to_vector<std::uint8_t>();
}

class Conformance : public testing::TestWithParam<Case> {};

TEST_P(Conformance, OnTheSimulator) {
  const Writer w = GetParam().write();
  for (const int seed : {1, 2}) EXPECT_EQ(w.differences(w.simulate(seed)), "");
}

TEST_P(Conformance, CompilesCleanly) {
  TW_SKIP_IF(why_no_nvrtc());
  const Writer w = GetParam().write();
  const runtime::NvrtcOutput output = runtime::compile_cuda(cuda::thread::print(w.kernel), w.kernel.arch, false);
  EXPECT_THAT(output.log, testing::Not(testing::HasSubstr("warning")));
  EXPECT_EQ(runtime::parse_resources(output.log).notes, "");
}

TEST_P(Conformance, OnTheGpu) {
  TW_SKIP_IF(why_absent("cuda"));
  const Writer w = GetParam().write();
  const Device gpu = Device::cuda();
  if (w.kernel.arch == 90 && gpu.compute_capability() != 90) GTEST_SKIP() << "this case needs an sm_90 GPU";
  EXPECT_EQ(w.differences(run_on_gpu(w, gpu)), "");
}

INSTANTIATE_TEST_SUITE_P(Instructions, Conformance, testing::ValuesIn(all_cases()), testing::PrintToStringParamName());

}  // namespace
}  // namespace tw::test
