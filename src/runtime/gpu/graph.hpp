#pragma once

#include <functional>

#include "runtime/gpu/driver.hpp"
#include "tilewright/device.hpp"

namespace tw::runtime {

/// Whether work that is queued on `stream` is being recorded into a graph, by anyone.
bool is_capturing(const Stream& stream);

/// Work on a GPU, recorded once so that it can be replayed with no host between its kernels.
class Graph {
 public:
  /// Records what `work` queues on `stream`, which is not the default stream, without running it.
  Graph(const Stream& stream, const std::function<void()>& work);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  void launch() const;

 private:
  const cu::Driver& api_ = cu::driver();
  Stream stream_;
  cu::Handle context_;
  cu::Handle instance_ = nullptr;
};

}  // namespace tw::runtime
