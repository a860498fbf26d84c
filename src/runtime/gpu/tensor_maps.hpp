#pragma once

#include "runtime/gpu/driver.hpp"
#include "target/launch_plan.hpp"

namespace tw::runtime {

struct EncodedMaps {
  std::array<cu::EncodedMap, kMaxTensorMaps> maps;
  std::uint32_t valid = 0;  ///< As GridParams::valid_maps. The kernel does without the others.
};

/// Encodes the tensor maps of one kernel. If the driver refuses one, this warns once.
class MapEncoder {
 public:
  MapEncoder(cu::Handle context, std::span<const TensorMapPlan> plans);

  /// The context must be current. The result lasts until this thread's next call, on any encoder.
  EncodedMaps& encode(std::span<const Bits> arguments) const;

 private:
  cu::Handle context_;
  std::span<const TensorMapPlan> plans_;
  std::uint64_t serial_;  ///< Unlike an address, it is never used again.
};

}  // namespace tw::runtime
