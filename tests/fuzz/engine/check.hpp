// Runs a sample on devices, and compares each with the interpreter on the unoptimized IR.
#pragma once

#include <functional>
#include <optional>

#include "fuzz/engine/sample.hpp"
#include "ir/ir.hpp"
#include "tilewright/device.hpp"

namespace tw::cuda::thread {
struct Kernel;
}

namespace tw::fuzz {

struct Failure {
  std::string device;  ///< "reference" if the sample fails before any device runs it.
  std::string kind;    ///< Failures of one kind are likely to have one cause.
  std::string message;
};

struct Verdict {
  std::optional<Failure> failure;
  int refusals = 0;  ///< Devices whose shared memory the kernel does not fit.
};

/// Gets thread IR before a simulator runs it, and may change it to see whether the fuzzer notices.
using Hook = std::function<void(cuda::thread::Kernel&)>;

/// Stops at the first device that fails. The device "interp" runs the optimized IR.
Verdict check(const Sample& sample, std::span<const Device> devices, const Hook& hook = {});

}  // namespace tw::fuzz
