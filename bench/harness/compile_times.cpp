#include "harness/compile_times.hpp"

#include <cstdlib>

#include "passes/pipeline.hpp"
#include "runtime/access.hpp"
#include "runtime/cache/disk_cache.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/timing/clock.hpp"
#include "support/files.hpp"

namespace tw::bench {
namespace {

using runtime::Access;

/// Points the disk cache at an empty folder for its lifetime.
class EmptyCache {
 public:
  EmptyCache() { setenv("TILEWRIGHT_CACHE_DIR", folder_.path().c_str(), 1); }
  ~EmptyCache() { setenv("TILEWRIGHT_CACHE_DIR", before_.c_str(), 1); }

 private:
  std::string before_ = runtime::cache_folder();
  TemporaryFolder folder_;
};

using Counter = std::atomic<std::int64_t> runtime::ContextState::*;

/// Makes sure that the time is that of the path it is taken for: the one that `counter` counts.
double seconds_to_load(Device device, const CallMaker& make_call, Counter counter) {
  const Context::Scope fresh{Context()};
  const double seconds = seconds_of([&] { make_call().prepare(device); });
  if (runtime::current_context().*counter != 1)
    throw Error("the kernel came from somewhere else than the row measures");
  return seconds;
}

double cold_seconds(Device device, const CallMaker& make_call) {
  const EmptyCache cache;
  return seconds_to_load(device, make_call, &runtime::ContextState::compiles);
}

double median_ms(int runs, const std::function<double()>& seconds) {
  std::vector<double> times(runs);
  for (double& time : times) time = seconds();
  return runtime::median(times) * 1e3;
}

}  // namespace

void report_own_compile(Suite& suite, Device device, const CallMaker& make_call, double target_ms) {
  const runtime::Target target = Access::backend(device).target();
  const double own = median_ms(9, [&] {
    const Context::Scope fresh{Context()};
    return seconds_of([&] {
      const runtime::BoundProgram bound(make_call());
      const runtime::Program& program = bound.program();
      runtime::generate(passes::optimize(passes::finish(program.lowered())), bound.knowledge(), program.options(),
                        target);
    });
  });
  const double whole = median_ms(3, [&] { return cold_seconds(device, make_call); });
  suite.report(own, "ms", false, target_ms, fmt::format("{:.1f} ms with the toolchain and loading", whole));
}

void report_cold_compile(Suite& suite, Device device, const CallMaker& make_call, double target_ms) {
  suite.report(median_ms(3, [&] { return cold_seconds(device, make_call); }), "ms", false, target_ms,
               "from the source file to a loaded kernel");
}

void report_disk_hit(Suite& suite, Device device, const CallMaker& make_call, double target_ms) {
  const EmptyCache cache;
  seconds_to_load(device, make_call, &runtime::ContextState::compiles);
  suite.report(median_ms(9, [&] { return seconds_to_load(device, make_call, &runtime::ContextState::disk_hits); }),
               "ms", false, target_ms, "from the source file to a loaded kernel");
}

void compile_time_rows(Suite& suite, Device device) {
  constexpr int kWidth = 781;
  const Tensor x = Tensor::empty(device, f32, {kWidth}), y = Tensor::like(x), z = Tensor::like(x);
  const std::pair<std::string, std::vector<Arg>> kernels[] = {{"add", {z, x, y, kWidth}}, {"softmax", {y, x, kWidth}}};
  for (const auto& kernel : kernels) {
    const CallMaker make_call = [&] {
      return suite.module(kernel.first + ".tc", {{"TYPE", f32}, {"BLOCK", 1024}}).kernel().bind(kernel.second);
    };
    suite.row("compile " + kernel.first + ", our share", [&] { report_own_compile(suite, device, make_call, 10); });
    suite.row("compile " + kernel.first + ", disk hit", [&] { report_disk_hit(suite, device, make_call, 2); });
  }
}

}  // namespace tw::bench
