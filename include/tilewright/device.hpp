#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/export.hpp"

namespace tw {

class Allocator;

namespace runtime {
class Backend;
struct Access;
}  // namespace runtime

/// Something that runs kernels. It is a small handle, valid for the life of the process.
class TW_API Device {
 public:
  enum class Kind { Cpu, Cuda, Interpreter, Simulator };

  /// The first GPU if one is usable, else the CPU.
  static Device best();
  static Device cpu();
  static Device cuda(int index = 0);
  /// What runs kernels over host memory: the device that TILEWRIGHT_DEVICE names, else the CPU.
  static Device host();
  /// "auto", "cpu", "cuda", "cuda:N", "interp", "sim:sm_80" or "sim:sm_90".
  static Device named(std::string_view name);
  static std::vector<Device> available();

  Kind kind() const;
  /// What `named` reads, such as "cuda:0".
  const std::string& name() const;
  /// For people: the model and its size.
  std::string description() const;
  bool uses_host_memory() const { return kind() != Kind::Cuda; }
  /// 90 for a real or simulated sm_90, and so on; 0 for what is no GPU.
  int compute_capability() const;
  /// A GPU's multiprocessors, or the CPU's threads.
  int multiprocessors() const;

  /// Waits for the work of all streams.
  void synchronize() const;

  /// Later tensors on this device take their memory from `allocator`. Null restores the built-in one.
  void set_allocator(std::shared_ptr<Allocator> allocator) const;

  bool operator==(const Device&) const = default;

 private:
  friend struct runtime::Access;
  explicit Device(runtime::Backend* backend) : backend_(backend) {}

  runtime::Backend* backend_;
};

/// A queue of work on a device. Work on host devices is finished when the call that submits it returns.
class TW_API Stream {
 public:
  /// The device's default stream: on a GPU, CUDA's legacy default stream.
  Stream(Device device) : device_(device) {}

  /// The caller's own `CUstream` or `cudaStream_t`, of the device's primary context. It stays the caller's.
  Stream(Device device, void* native) : device_(device), native_(native) {}

  /// A new stream, destroyed with its last copy.
  static Stream create(Device device);

  Device device() const { return device_; }
  void* native() const { return native_; }
  void synchronize() const;

 private:
  Device device_;
  void* native_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// A source of device memory. Its functions may be called from any thread.
class TW_API Allocator {
 public:
  virtual ~Allocator() = default;

  /// At least 16-byte aligned, and ready for work that is queued on `stream` from now on. Throws or returns null when
  /// there is no room. `bytes` is never 0.
  virtual void* allocate(std::size_t bytes, const Stream& stream) = 0;

  /// Gets what `allocate` got. Work that is already queued on `stream` may still use the memory.
  virtual void deallocate(void* memory, std::size_t bytes, const Stream& stream) noexcept = 0;
};

}  // namespace tw
