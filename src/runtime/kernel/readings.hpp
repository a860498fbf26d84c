// A Triton file may ask about the device, so it is read once for each device that its kernel is compiled for.
#pragma once

#include "front/triton/triton.hpp"
#include "support/locks.hpp"
#include "tilewright/device.hpp"

namespace tw::runtime {

/// For a GPU that need not be here. 0 stands for the CPU.
triton::DeviceFacts facts_of_arch(int arch);

struct Reading {
  triton::Unit unit;
  triton::KernelInfo info;
  std::vector<std::size_t> configs;  ///< Where its own configurations are among those of all devices. Never empty.
};

/// Threads may share it.
class Readings {
 public:
  Readings(const triton::Unit& unit, const std::string& kernel);

  /// Of the best device for which the file has the kernel. All have the same parameters.
  const triton::KernelInfo& info() const { return usual_->info; }
  /// Those that the author gives any device. An empty one stands for none.
  const std::vector<triton::Configuration>& configurations() const { return configurations_; }

  /// With no device, what depends on one is unknown.
  const Reading& on(std::optional<Device> device) const;

 private:
  void add(const std::string& device, const triton::Unit& unit, triton::KernelInfo info);

  triton::Unit unit_;
  const Reading* usual_ = nullptr;
  bool differs_ = false;  ///< Between devices, in more than the kernel's body.
  std::vector<triton::Configuration> configurations_;
  mutable WorkMutex mutex_;
  mutable std::map<std::string, Reading> by_device_;  ///< By its name, or "" for none.
};

}  // namespace tw::runtime
