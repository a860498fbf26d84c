#pragma once

#include "runtime/devices/backend.hpp"
#include "tilewright/kernel.hpp"

namespace tw {

struct Arg::Parts {
  Constant constant;       ///< Or a descriptor's block shape.
  std::vector<Arg> items;  ///< Of a tuple. A descriptor has three: its base, its shape and its strides.
};

namespace runtime {

/// The runtime's way to the private parts of the public classes.
struct Access {
  using ArgKind = Arg::Kind;
  using KernelState = Kernel::State;
  using CallState = Call::State;
  using ModuleState = Module::State;

  static Device device(Backend& backend) { return Device(&backend); }
  static Backend& backend(Device device) { return *device.backend_; }

  static Kernel kernel(std::shared_ptr<const KernelState> state) { return Kernel(std::move(state)); }
  static const KernelState& state(const Kernel& kernel) { return *kernel.state_; }
  static const CallState& state(const Call& call) { return *call.state_; }
  static Module module(std::shared_ptr<const ModuleState> state) { return Module(std::move(state)); }
  static const ModuleState& state(const Module& module) { return *module.state_; }

  static ArgKind kind(const Arg& arg) { return arg.kind_; }
  static Bits bits(const Arg& arg) { return arg.bits_; }
  static std::optional<DType> dtype(const Arg& arg) { return arg.dtype_; }
  static Bits first_byte(const Arg& tensor) { return tensor.first_byte_; }
  static Bits end_byte(const Arg& tensor) { return tensor.end_byte_; }
  static Bits first_byte(const TensorView& tensor) { return tensor.first_byte_; }
  static Bits end_byte(const TensorView& tensor) { return tensor.end_byte_; }
  static Backend& backend(const Arg& tensor) { return backend(*tensor.device_); }
  static const Constant& constant(const Arg& arg) { return arg.parts_->constant; }
  static const std::vector<Arg>& items(const Arg& arg) { return arg.parts_->items; }

  static Arg pointer(DType dtype, Bits address) {
    Arg arg(reinterpret_cast<void*>(address));
    arg.dtype_ = dtype;
    return arg;
  }

  static Arg tensor(const Backend& owner, DType dtype, Bits address, Bits first_byte, Bits end_byte) {
    Arg arg = pointer(dtype, address);
    arg.kind_ = ArgKind::Tensor;
    arg.first_byte_ = first_byte;
    arg.end_byte_ = end_byte;
    arg.device_ = device(const_cast<Backend&>(owner));
    return arg;
  }

  /// Only an operator's plan looks at the mark of a number, which says that it comes from the call.
  static Arg marked(Arg number, std::size_t mark) {
    number.first_byte_ = mark;
    return number;
  }
  static std::size_t mark_of(const Arg& number) { return number.first_byte_; }

  /// What stands for an argument that has not been given.
  static Arg omitted() {
    Arg arg(nullptr);
    arg.kind_ = ArgKind::Omitted;
    return arg;
  }
};

inline Backend& backend_of(const Stream& stream) { return Access::backend(stream.device()); }

/// Throws a CallError unless the stream is on the device that `what`, such as "plan", was made for.
void require_stream_on(Device device, const Stream& stream, std::string_view what);

}  // namespace runtime
}  // namespace tw
