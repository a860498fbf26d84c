#pragma once

#include "runtime/program.hpp"

namespace tw::runtime {

/// The program of a kernel's first configuration, with what arguments on any device tell of it. It is for compiling
/// without a launch.
class BoundProgram {
 public:
  /// With nothing known. The kernel must be one that has its types without arguments.
  explicit BoundProgram(const Kernel& kernel);
  explicit BoundProgram(const Call& call);

  const Program& program() const { return *program_; }
  /// It refers to this object.
  Knowledge knowledge() const { return values_.empty() ? Knowledge() : knowledge_of({values_, extents_.data()}); }

 private:
  std::shared_ptr<const Program> program_;
  std::vector<Bits> values_;
  std::vector<Extent> extents_;
};

}  // namespace tw::runtime
