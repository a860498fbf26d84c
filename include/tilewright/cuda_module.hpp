#pragma once

#include "tilewright/kernel.hpp"

namespace tw {

struct CudaOptions {
  std::vector<std::string> options;  ///< For NVRTC, such as "-DN=4" or "--use_fast_math".
  /// Kernels to look up while compiling, which saves a compile later. Instances of templates, such as "axpy<float>",
  /// exist only if they are named here.
  std::vector<std::string> exports;
  std::string path = "kernel.cu";  ///< Appears in messages.
};

struct CudaLaunch {
  Grid grid;
  Grid block;
  int shared_bytes = 0;  ///< Dynamic.
};

struct CudaParameter {
  std::string type;  ///< Such as "float const*".
  bool is_pointer = false;
  bool is_const = false;  ///< Of what is pointed at.
  /// Of the scalar or of what is pointed at. A pointer without one, such as `void*` or `float4*`, takes any tensor.
  std::optional<DType> dtype;
};

/// A `__global__` function. It keeps its module alive, and threads may share it.
class TW_API CudaKernel {
 public:
  const std::string& name() const;
  /// As the compiler saw them.
  std::span<const CudaParameter> parameters() const;

  /// Checks the arguments as a Kernel does, and queues the launch on a CUDA GPU.
  template <std::convertible_to<Arg>... Args>
  void launch(const Stream& stream, const CudaLaunch& size, const Args&... args) const {
    const std::array<Arg, sizeof...(Args)> list{Arg(args)...};
    launch(stream, size, std::span<const Arg>(list));
  }
  void launch(const Stream& stream, const CudaLaunch& size, std::span<const Arg> args) const;

 private:
  friend class CudaModule;
  struct State;
  explicit CudaKernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// The user's own CUDA C++, compiled by NVRTC and kept in the disk cache. Its kernels share its `__device__` variables.
class TW_API CudaModule {
 public:
  /// Compiles for the first GPU, or for sm_90 if there is none. A mistake in the source is a KernelError.
  explicit CudaModule(std::string source, CudaOptions options = {});

  /// By its name in the source, with any namespace.
  CudaKernel kernel(const std::string& name) const;

 private:
  friend class CudaKernel;
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tw
