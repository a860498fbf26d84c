#pragma once

#include <string>

namespace tw::triton {

/// What a file may ask about the device that its kernels are compiled for.
struct DeviceFacts {
  int arch = 0;             ///< 90 for sm_90, and so on; 0 for what is no GPU.
  int multiprocessors = 0;  ///< 0 if only the architecture is given.
  int shared_bytes = 0;     ///< For one block.
  std::string model;        ///< Empty if it is not known.

  auto operator<=>(const DeviceFacts&) const = default;
};

}  // namespace tw::triton
