#pragma once

#include <map>

#include "runtime/compile/variant.hpp"
#include "tilewright/cuda_module.hpp"

namespace tw::runtime {

/// A user's CUDA C++, compiled for one architecture.
struct CudaBinary {
  struct Function {
    std::string symbol;
    std::string type;  ///< "void (float const*, int)".
  };

  std::shared_ptr<const Variant> variant;     ///< Its binary is the cubin.
  std::map<std::string, Function> functions;  ///< Those that were asked for.
};

/// From a bundle or the disk cache, or else from NVRTC.
CudaBinary compile_user_cuda(const std::string& source, const CudaOptions& options,
                             const std::vector<std::string>& kernels, int arch);

/// Throws a CallError if one of them is of a type that no Arg fits.
std::vector<CudaParameter> parameters_of(std::string_view kernel, std::string_view function_type);

}  // namespace tw::runtime
