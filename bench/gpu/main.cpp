// The GPU's speed targets, which are set for an H100.
#include <fmt/core.h>

#include <cstdlib>

#include "gpu/rows.hpp"
#include "harness/compile_times.hpp"
#include "runtime/gpu/driver.hpp"

int main(int argc, char** argv) {
  using namespace tw;
  setenv("CUDA_CACHE_DISABLE", "1", 1);
  return bench::Suite::main(argc, argv, [](bench::Suite& suite) {
    const Device gpu = Device::cuda();
    fmt::print("{}\n", gpu.description());
    // The peers expect a current context, as any CUDA program has.
    const runtime::cu::ContextScope scope(runtime::cu::driver(), runtime::cu::primary_context(0));
    const Stream stream = Stream::create(gpu);
    bench::launch_rows(suite, stream);
    bench::compile_time_rows(suite, gpu);
    bench::memory_rows(suite, stream);
    bench::matmul_rows(suite, stream);
  });
}
