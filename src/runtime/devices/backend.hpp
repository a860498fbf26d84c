// What each kind of device provides to the rest of the runtime.
#pragma once

#include <atomic>
#include <functional>

#include "runtime/compile/variant.hpp"
#include "tilewright/error.hpp"

namespace tw::runtime {

/// The most parameters that a kernel may have, which lets a launch keep its arguments on the stack.
inline constexpr int kMaxParameters = 256;

/// Names the host's memory where a GPU's index would name its own.
inline constexpr int kHostMemory = -1;

struct Extent;

struct Launch {
  void* stream = nullptr;
  GridSize grid{};
  std::span<const Bits> arguments;
  int multiprocessors = 0;          ///< How many a persistent kernel may take.
  const Extent* extents = nullptr;  ///< Of the kernel's own arguments. A checked kernel needs them.
  /// If set, the interpreter looks for races between programs, and names their addresses with this.
  const std::function<std::string(Bits address)>* name_of_address = nullptr;
};

/// A variant, loaded on one device.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual void run(const Launch& launch) const = 0;
};

/// A GPU, or a small partition of one, cannot start a variant's clusters.
class ClusterTooLarge : public BackendError {
 public:
  ClusterTooLarge(const std::string& message, int its_blocks) : BackendError(message), blocks(its_blocks) {}
  int blocks;
};

/// A point in a stream's work, with the time at which it was reached.
class Mark {
 public:
  virtual ~Mark() = default;
  virtual void record(void* stream) = 0;
  virtual bool is_done() const = 0;
  virtual void synchronize() const = 0;
  /// Both are of one device, and done.
  virtual double seconds_since(const Mark& earlier) const = 0;
};

struct DeviceTraits {
  Device::Kind kind = Device::Kind::Cpu;
  std::string name;
  int memory = kHostMemory;
  int arch = 0;
  int multiprocessors = 1;
  std::int64_t cache_bytes = 0;  ///< Of the last level.
};

/// There is one for each device, never destroyed, so that tensors and kernels may be freed while the process exits.
class Backend {
 public:
  explicit Backend(DeviceTraits device) : traits(std::move(device)) {}
  virtual ~Backend() = default;

  const DeviceTraits traits;

  virtual std::string description() const = 0;
  virtual Target target() const = 0;
  virtual std::unique_ptr<Executable> load(std::shared_ptr<const Variant> variant) = 0;

  /// Null when there is no room.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* memory) noexcept = 0;
  /// As those two, but without waiting: the memory is for the work that is queued on `stream` between the calls.
  virtual void* allocate_in_order(std::size_t bytes, void* /*stream*/) { return allocate(bytes); }
  virtual void deallocate_in_order(void* memory, void* /*stream*/) noexcept { deallocate(memory); }
  /// Host memory that copies need not wait for. Null when there is no room.
  virtual std::shared_ptr<void> allocate_pinned(std::size_t bytes) = 0;
  /// Queued on `stream`. Either side of a copy may be the host's memory.
  virtual void copy(void* stream, void* to, const void* from, std::size_t bytes) = 0;
  virtual void set_bytes(void* stream, void* to, std::uint8_t value, std::size_t bytes) = 0;

  virtual std::shared_ptr<void> create_stream() = 0;
  virtual void synchronize(void* stream) = 0;
  virtual void synchronize_all() = 0;
  /// Where kernels on `stream` leave their asserts and prints until it is synchronized. Null if launches wait anyway.
  virtual Bits* message_log(void* /*stream*/) { return nullptr; }

  virtual std::unique_ptr<Mark> create_mark() = 0;
  /// Later work on `stream` waits for a GPU's mark.
  virtual void wait_for(void* stream, const Mark& mark) = 0;

  /// The host's, or null.
  std::shared_ptr<Allocator> allocator() const;
  void set_allocator(std::shared_ptr<Allocator> allocator);

 private:
  std::atomic<bool> has_allocator_ = false;
  std::shared_ptr<Allocator> allocator_;
};

Backend& cpu_backend();
Backend& interpreter_backend();
/// `arch` is 80 or 90.
Backend& simulator_backend(int arch);
/// A simulator with as many multiprocessors as an H100, to see what a planner would choose there.
Backend& h100_simulator_backend();
/// Throws a BackendError that says why there is no such usable GPU.
Backend& cuda_backend(int index);
/// 0 without a driver.
int cuda_device_count();

}  // namespace tw::runtime
