#pragma once

#include "runtime/kernel/specializer.hpp"

namespace tw::runtime {

/// The program of a kernel's first configuration, or a call's pinned one, with what arguments on any device tell of it.
/// It is for compiling without a launch.
class BoundProgram {
 public:
  /// With nothing known. The kernel must be one that has its types without arguments.
  explicit BoundProgram(const Kernel& kernel, std::size_t config = 0);
  explicit BoundProgram(const Call& call, std::optional<Device> device = {});

  const Specialization& specialization() const { return *specialization_; }
  Program& program() const { return *specialization_->program; }
  /// It refers to this object.
  Arguments arguments() const { return {values_, extents_.data()}; }
  Knowledge knowledge() const { return values_.empty() ? Knowledge() : knowledge_of(arguments()); }

 private:
  const Specialization* specialization_ = nullptr;
  Kernel kernel_;  ///< Owns that.
  std::vector<Bits> values_;
  std::vector<Extent> extents_;
};

}  // namespace tw::runtime
