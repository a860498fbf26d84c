#pragma once

#include <atomic>

#include "runtime/backend.hpp"
#include "runtime/gpu/driver.hpp"

namespace tw::runtime {

/// A cubin, loaded into one context.
class GpuKernel final : public Executable {
 public:
  GpuKernel(cu::Handle context, const Variant& variant);
  GpuKernel(const GpuKernel&) = delete;
  GpuKernel& operator=(const GpuKernel&) = delete;
  ~GpuKernel() override;

  void run(const Launch& launch) const override;

  cu::Handle function() const { return function_; }
  const LaunchPlan& plan() const { return plan_; }

 private:
  void note_capture(cu::Handle stream) const;
  void submit(const BlockGrid& grid, cu::Handle stream, void** parameters) const;

  const cu::Driver& api_ = cu::driver();
  cu::Handle context_;
  LaunchPlan plan_;
  cu::Handle module_ = nullptr;
  cu::Handle function_ = nullptr;
  /// A graph may outlive us and does not keep the module loaded, so one that was ever captured is never unloaded.
  mutable std::atomic<bool> captured_ = false;
};

}  // namespace tw::runtime
