#pragma once

#include "cuda/thread/thread_ir.hpp"
#include "ir/ir.hpp"
#include "target/launch_plan.hpp"
#include "target/options.hpp"

namespace tw::cuda {

struct Compiled {
  thread::Kernel kernel;  ///< Its positions point into the sources of the function that was compiled.
  LaunchPlan plan;
  Remarks remarks;
  std::string schedule;  ///< The scheduled IR as text, if it was asked for.
};

/// `function` is the output of passes::optimize. `arch` is the compute capability, 80 or more: 90 for sm_90a.
/// Throws a KernelError if the kernel cannot fit that GPU's shared memory.
Compiled compile(const ir::Function& function, Facts& facts, const CodegenOptions& options, int arch,
                 bool print_schedule = false);

}  // namespace tw::cuda
