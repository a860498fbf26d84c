#pragma once

#include <unordered_map>

#include "arguments.hpp"
#include "runtime/kernel/specializer.hpp"

namespace tw::python {

/// Launches the kernels of one @jit function. The GIL guards it.
class Runner {
 public:
  /// With no grid it only compiles.
  const runtime::Specialization& run(const Kernel& kernel, const Arguments& arguments, const Stream& stream,
                                     const Grid* grid);

 private:
  void deliver_messages(const runtime::Program& program, const Stream& stream);

  std::unordered_map<const runtime::Program*, bool> is_debugged_;
};

}  // namespace tw::python
