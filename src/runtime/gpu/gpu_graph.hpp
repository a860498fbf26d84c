#pragma once

#include <functional>

#include "runtime/gpu/driver.hpp"
#include "tilewright/device.hpp"

namespace tw::runtime {

/// Whether work that is queued on `stream` is being recorded into a CUDA graph, by anyone.
bool is_captured_by_cuda(const Stream& stream);

/// Work on a GPU, recorded once so that it can be replayed with no host between its kernels.
class GpuGraph {
 public:
  /// Records what `work` queues on `stream`, which is not the default stream, without running it.
  GpuGraph(const Stream& stream, const std::function<void()>& work);
  GpuGraph(const GpuGraph&) = delete;
  GpuGraph& operator=(const GpuGraph&) = delete;
  ~GpuGraph();

  void launch(const Stream& stream) const;

 private:
  const cu::Driver& api_ = cu::driver();
  cu::Handle context_;
  cu::Handle instance_ = nullptr;
};

}  // namespace tw::runtime
