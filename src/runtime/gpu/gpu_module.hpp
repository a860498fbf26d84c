#pragma once

#include <atomic>
#include <string>

#include "runtime/gpu/driver.hpp"

namespace tw::runtime {

/// A cubin, loaded into one context.
class GpuModule {
 public:
  GpuModule(cu::Handle context, const std::string& cubin);
  GpuModule(const GpuModule&) = delete;
  GpuModule& operator=(const GpuModule&) = delete;
  ~GpuModule();

  cu::Handle context() const { return context_; }
  cu::Handle function(const std::string& symbol) const;
  /// Lets launches of the function have that much dynamic shared memory.
  void reserve_shared_bytes(cu::Handle function, int bytes) const;

  /// Must precede each launch, with the context current.
  void note_capture(cu::Handle stream) const;

 private:
  const cu::Driver& api_ = cu::driver();
  cu::Handle context_;
  cu::Handle module_ = nullptr;
  /// A graph may outlive us and does not keep the module loaded, so one that was ever captured is never unloaded.
  mutable std::atomic<bool> captured_ = false;
};

}  // namespace tw::runtime
