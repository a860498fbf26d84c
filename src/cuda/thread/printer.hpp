#pragma once

#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

/// The name of the `extern "C"` function that `print` writes for a kernel: a plain identifier, whatever `name` is.
std::string entry_name(std::string_view name);

/// Header-free CUDA C++ for NVRTC. Whether multiplies and adds fuse is left to NVRTC's --fmad.
std::string print(const Kernel& kernel);

}  // namespace tw::cuda::thread
