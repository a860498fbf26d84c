#pragma once

#include "runtime/compile/program.hpp"

namespace tw::runtime {

/// Compiles on all cores. Our own share of each compile is done at once, since it finds most mistakes and tells which
/// other arguments the variant serves. The toolchain's, which is nearly all of the time, waits for `finish`.
class CompileBatch {
 public:
  /// Throws what a launch would.
  void add(const std::shared_ptr<Program>& program, Backend& backend, const Knowledge& knowledge);
  void finish();

 private:
  std::vector<std::pair<std::shared_ptr<Program>, Draft>> drafts_;
};

}  // namespace tw::runtime
