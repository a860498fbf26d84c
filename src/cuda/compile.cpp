#include "cuda/compile.hpp"

#include <limits>

#include "cuda/lower/cluster.hpp"
#include "cuda/lower/lowering.hpp"
#include "support/resources.hpp"

namespace tw::cuda {
namespace {

Compiled compile_to_fit(const ir::Function& function, Facts& facts, const CodegenOptions& options, int arch,
                        bool print_schedule) {
  const Target target = Target::of(arch, options);
  // What else needs shared memory is known only once the code is there, so a kernel that does not fit is redone with
  // fewer stages.
  for (int max_stages = std::numeric_limits<int>::max();;) {
    const Schedule schedule = make_schedule(function, facts, options, target, max_stages);
    Compiled compiled{.remarks = schedule.remarks};
    LaunchPlan& plan = compiled.plan;
    lower_kernel(schedule, compiled.kernel, plan, compiled.remarks);
    plan.shared_bytes = compiled.kernel.shared_bytes;
    if (plan.shared_bytes <= target.shared_limit) {
      plan.guard = facts.guard();
      plan.threads = compiled.kernel.threads;
      if (schedule.has_producer())
        plan.blocks_per_multiprocessor =
            std::min(schedule.blocks_per_multiprocessor, target.blocks_with(plan.shared_bytes));
      if (print_schedule) compiled.schedule = print(schedule);
      return compiled;
    }
    if (schedule.stages == 0) {
      fail_for_lack_of(
          "shared memory", plan.shared_bytes, target.shared_limit, function.loc,
          fmt::format("'{}' needs {} bytes of shared memory, and a block on sm_{} has {}; use smaller tiles",
                      function.name, plan.shared_bytes, arch, target.shared_limit));
    }
    max_stages = schedule.stages - 1;
  }
}

}  // namespace

Compiled compile(const ir::Function& function, Facts& facts, const CodegenOptions& options, int arch,
                 bool print_schedule) {
  try {
    return compile_to_fit(function, facts, options, arch, print_schedule);
  } catch (const NeedsOneBlock& obstacle) {
    CodegenOptions alone = options;
    alone.num_blocks = 1;
    Compiled compiled = compile_to_fit(function, facts, alone, arch, print_schedule);
    compiled.remarks.push_back({obstacle.loc, "the tiles are not spread over a cluster, because " + obstacle.reason});
    return compiled;
  }
}

}  // namespace tw::cuda
