#pragma once

#include "runtime/devices/backend.hpp"
#include "runtime/gpu/gpu_module.hpp"
#include "runtime/gpu/tensor_maps.hpp"

namespace tw::runtime {

/// A variant, loaded into one context.
class GpuKernel final : public Executable {
 public:
  GpuKernel(cu::Handle context, const Variant& variant);

  void run(const Launch& launch) const override;

  cu::Handle function() const { return function_; }
  const LaunchPlan& plan() const { return plan_; }

 private:
  bool can_start_clusters(unsigned width, unsigned height) const;
  void submit(const BlockGrid& grid, cu::Handle stream, void** parameters) const;

  const cu::Driver& api_ = cu::driver();
  LaunchPlan plan_;
  GpuModule module_;
  cu::Handle function_;
  MapEncoder map_encoder_;
  bool may_start_early_;
};

}  // namespace tw::runtime
