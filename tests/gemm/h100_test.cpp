// What the planner chooses for an H100, which needs no GPU.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "runtime/access.hpp"
#include "tilewright/gemm.hpp"
#include "tilewright/serving.hpp"

namespace tw {
namespace {

/// Planning and compiling touch no element.
GemmPlan plan_for(std::int64_t m, std::int64_t n, std::int64_t k, DType type = bf16, const GemmOptions& options = {}) {
  const Device h100 = runtime::Access::device(runtime::h100_simulator_backend());
  const auto at = [](std::uintptr_t place) { return reinterpret_cast<void*>(place << 40); };
  return {h100, TensorView(h100, at(1), bf16, {m, n}), TensorView(h100, at(2), type, {m, k}),
          TensorView(h100, at(3), type, {k, n}, {1, k}), options};
}

TEST(PlansForAnH100, ASweepOfMCompilesTwoDozenKernelsAtMost) {
  int sweeps = 0;
  for (const DType type : {bf16, e4m3}) {
    for (const auto& [n, k] : {std::pair{1280, 4104}, {1279, 4104}, {5120, 14336}, {4097, 14336}, {4097, 4099}}) {
      // An epilogue of its own keeps a sweep from finding the kernels of another.
      GemmOptions options;
      options.epilogue = fmt::format("acc + {}", ++sweeps);
      const std::int64_t before = compile_count();
      for (std::int64_t m = 1; m <= 4096; m += 1 + m / 64) plan_for(m, n, k, type, options).prepare();
      EXPECT_GT(compile_count() - before, 4) << name_of(type) << ", " << n << " x " << k;
      EXPECT_LE(compile_count() - before, 24) << name_of(type) << ", " << n << " x " << k;
    }
  }
}

TEST(PlansForAnH100, TakeTheTileThatFillsOneWave) {
  EXPECT_EQ(plan_for(1024, 1024, 4096).config().to_string(), "64x128x64");
  EXPECT_EQ(plan_for(1536, 3072, 8192).config().to_string(), "256x144x64");
  EXPECT_EQ(plan_for(32, 7168, 4096).config().to_string(), "32x64x128");
}

}  // namespace
}  // namespace tw
