#pragma once

#include <map>

#include "tilewright/cuda_module.hpp"

namespace tw::ops {

/// A user's CUDA C++, compiled for one architecture.
struct CudaBinary {
  struct Function {
    std::string symbol;
    std::string type;  ///< "void (float const*, int)".
  };

  std::string cubin;
  std::map<std::string, Function> functions;  ///< Those that were asked for.
};

/// From the disk cache, or else from NVRTC.
CudaBinary compile_user_cuda(const std::string& source, const CudaOptions& options,
                             const std::vector<std::string>& kernels, int arch);

/// Throws a CallError if one of them is of a type that no Arg fits.
std::vector<CudaParameter> parameters_of(std::string_view kernel, std::string_view function_type);

}  // namespace tw::ops
