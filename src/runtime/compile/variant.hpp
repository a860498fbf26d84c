#pragma once

#include <memory>
#include <string>

#include "cpu/compile.hpp"
#include "target/launch_plan.hpp"
#include "tilewright/device.hpp"

namespace tw::cuda::thread {
struct Kernel;
}

namespace tw::runtime {

/// What code is compiled for. Devices with equal targets share their variants.
struct Target {
  Device::Kind kind = Device::Kind::Interpreter;
  int arch = 0;  ///< Of a real or simulated GPU.
  cpu::Isa isa;

  bool operator==(const Target&) const = default;
};

/// A kernel compiled for one target, and for the arguments that its plan's guard admits.
struct Variant {
  LaunchPlan plan;
  std::string entry;   ///< The name of the function in `binary`.
  std::string binary;  ///< A cubin or a shared object.

  // What the interpreter and the simulator run instead of a binary. The positions in `threads` point into `function`.
  std::shared_ptr<const ir::Function> function;
  std::shared_ptr<const cuda::thread::Kernel> threads;
};

}  // namespace tw::runtime
