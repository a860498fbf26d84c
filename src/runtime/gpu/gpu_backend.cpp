#include <mutex>

#include "runtime/gpu/gpu_kernel.hpp"
#include "runtime/messages/log.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

constexpr int kOldestArch = 80;
/// What the pool of temporary memory may keep while idle. Memory that it gives back takes milliseconds to get again.
constexpr std::uint64_t kKeptPoolBytes = std::uint64_t{1} << 30;

/// A kernel may read all of the aligned vector that holds a last element, which compute-sanitizer would else report.
std::size_t in_whole_vectors(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

class GpuMark final : public Mark {
 public:
  explicit GpuMark(cu::Handle context) : context_(context) {
    const cu::SetupScope scope(api_, context_);
    cu::check(api_.create_event(&event_, 0), "creating an event");
  }
  GpuMark(const GpuMark&) = delete;
  GpuMark& operator=(const GpuMark&) = delete;
  ~GpuMark() override {
    const cu::SetupScope scope(api_, context_);
    api_.destroy_event(event_);
  }

  cu::Handle event() const { return event_; }

  void record(void* stream) override {
    const cu::ContextScope scope(api_, context_);
    cu::check(api_.record_event(event_, stream), "recording an event");
  }

  bool is_done() const override {
    const cu::ContextScope scope(api_, context_);
    const cu::Result result = api_.query_event(event_);
    if (result != cu::kNotReady) cu::check(result, "asking about an event");
    return result != cu::kNotReady;
  }

  void synchronize() const override {
    const cu::ContextScope scope(api_, context_);
    cu::check(api_.synchronize_event(event_), "waiting for an event");
  }

  double seconds_since(const Mark& earlier) const override {
    const cu::ContextScope scope(api_, context_);
    float milliseconds = 0;
    cu::check(api_.elapsed_time(&milliseconds, static_cast<const GpuMark&>(earlier).event_, event_),
              "reading the GPU's clock");
    return milliseconds * 1e-3;
  }

 private:
  const cu::Driver& api_ = cu::driver();
  cu::Handle context_;
  cu::Handle event_ = nullptr;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(DeviceTraits device_traits, int device, bool has_pools)
      : Backend(std::move(device_traits)), device_(device), has_pools_(has_pools) {}

  std::string description() const override {
    std::array<char, 256> name{};
    std::size_t bytes = 0;
    cu::check(api_.device_name(name.data(), count(name) - 1, device_), "naming the GPU");
    cu::check(api_.device_memory(&bytes, device_), "sizing the GPU's memory");
    return fmt::format("{}, sm_{}, {} multiprocessors, {} GiB", name.data(), traits.arch, traits.multiprocessors,
                       bytes >> 30);
  }

  Target target() const override { return {Device::Kind::Cuda, traits.arch}; }

  std::unique_ptr<Executable> load(std::shared_ptr<const Variant> variant) override {
    return std::make_unique<GpuKernel>(context(), *variant);
  }

  void* allocate(std::size_t bytes) override {
    const cu::SetupScope scope(api_, context());
    void* memory = nullptr;
    const cu::Result result = api_.allocate(&memory, in_whole_vectors(bytes));
    if (result == cu::kOutOfMemory) return nullptr;
    cu::check(result, "allocating memory");
    return memory;
  }

  void deallocate(void* memory) noexcept override {
    const cu::SetupScope scope(api_, context_);
    api_.deallocate(memory);
  }

  void* allocate_in_order(std::size_t bytes, void* stream) override {
    if (!has_pools_) return allocate(bytes);
    const cu::SetupScope scope(api_, context());
    void* memory = nullptr;
    const cu::Result result = api_.allocate_in_order(&memory, in_whole_vectors(bytes), pool(), stream);
    if (result == cu::kOutOfMemory) return nullptr;
    cu::check(result, "allocating temporary memory");
    return memory;
  }

  void deallocate_in_order(void* memory, void* stream) noexcept override {
    const cu::SetupScope scope(api_, context_);
    if (has_pools_) {
      api_.deallocate_in_order(memory, stream);
      return;
    }
    // A graph may be replayed at any later time, so it keeps its memory.
    int is_captured = 0;
    if (stream != nullptr) api_.is_capturing(stream, &is_captured);
    if (is_captured != 0) return;
    api_.synchronize_stream(stream);
    api_.deallocate(memory);
  }

  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override {
    const cu::SetupScope scope(api_, context());
    void* memory = nullptr;
    const cu::Result result = api_.allocate_on_host(&memory, in_whole_vectors(bytes));
    if (result == cu::kOutOfMemory) return nullptr;
    cu::check(result, "pinning memory");
    return {memory, [this](void* freed) {
              const cu::SetupScope freeing(api_, context_);
              api_.deallocate_on_host(freed);
            }};
  }

  void copy(void* stream, void* to, const void* from, std::size_t bytes) override {
    const cu::ContextScope scope(api_, context());
    cu::check(api_.copy(to, from, bytes, stream), "copying memory");
  }

  void set_bytes(void* stream, void* to, std::uint8_t value, std::size_t bytes) override {
    const cu::ContextScope scope(api_, context());
    cu::check(api_.set_bytes(to, value, bytes, stream), "filling memory");
  }

  std::shared_ptr<void> create_stream() override {
    const cu::SetupScope scope(api_, context());
    cu::Handle stream = nullptr;
    cu::check(api_.create_stream(&stream, 0), "creating a stream");
    return {stream, [this](cu::Handle finished) {
              const cu::SetupScope destroying(api_, context_);
              api_.destroy_stream(finished);
            }};
  }

  void synchronize(void* stream) override {
    const cu::ContextScope scope(api_, context());
    cu::check(api_.synchronize_stream(stream), "waiting for a stream");
    logs_.deliver(stream);
  }

  void synchronize_all() override {
    const cu::ContextScope scope(api_, context());
    cu::check(api_.synchronize_context(), "waiting for the GPU");
    logs_.deliver(std::nullopt);
  }

  /// In the host's memory, so that neither clearing nor reading it takes work in a stream.
  Bits* message_log(void* stream) override {
    return logs_.log_of(stream, [&](std::size_t bytes) {
      const cu::SetupScope scope(api_, context());
      void* memory = nullptr;
      cu::check(api_.allocate_on_host(&memory, bytes), "allocating the log of asserts and prints");
      return memory;
    });
  }

  std::unique_ptr<Mark> create_mark() override { return std::make_unique<GpuMark>(context()); }

  void wait_for(void* stream, const Mark& mark) override {
    const cu::ContextScope scope(api_, context());
    cu::check(api_.wait_for_event(stream, static_cast<const GpuMark&>(mark).event(), 0), "ordering a stream");
  }

 private:
  /// A context takes time and memory, so merely listing a GPU does not start one. Threads that race get the same one.
  cu::Handle context() {
    if (context_ == nullptr) context_ = cu::primary_context(traits.memory);
    return context_;
  }

  /// Our own, since the settings of the device's default pool are the host's.
  cu::Handle pool() {
    const std::lock_guard lock(pool_mutex_);
    if (pool_ != nullptr) return pool_;
    const cu::PoolProperties properties{cu::kAllocationPinned, 0, cu::kLocationDevice, traits.memory};
    cu::check(api_.create_pool(&pool_, &properties), "creating a memory pool");
    std::uint64_t kept = kKeptPoolBytes;
    cu::check(api_.set_pool_attribute(pool_, cu::kPoolReleaseThreshold, &kept), "setting up a memory pool");
    return pool_;
  }

  const cu::Driver& api_ = cu::driver();
  int device_;
  bool has_pools_;  ///< Some virtual GPUs have none.
  std::atomic<cu::Handle> context_ = nullptr;
  std::mutex pool_mutex_;
  cu::Handle pool_ = nullptr;
  StreamLogs logs_;
};

[[noreturn]] void refuse_missing_gpu(int index) {
  cu::driver();
  throw BackendError(fmt::format("there is no cuda:{}: the driver sees {} GPUs; CUDA_VISIBLE_DEVICES may hide others",
                                 index, cuda_device_count()));
}

Backend* make_backend(int index) {
  if (index >= cuda_device_count()) refuse_missing_gpu(index);
  const cu::Driver& api = cu::driver();
  int device = 0;
  cu::check(api.device(&device, index), "finding the GPU");
  const auto attribute = [&](int which) {
    int value = 0;
    cu::check(api.device_attribute(&value, which, device), "asking about the GPU");
    return value;
  };
  const int arch = 10 * attribute(cu::kDeviceCapabilityMajor) + attribute(cu::kDeviceCapabilityMinor);
  if (arch < kOldestArch) {
    throw BackendError(
        fmt::format("cuda:{} is sm_{}, and kernels need sm_{} or later: use a newer GPU, or the device cpu", index,
                    arch, kOldestArch));
  }
  return new GpuBackend({Device::Kind::Cuda, fmt::format("cuda:{}", index), index, arch,
                         attribute(cu::kDeviceMultiprocessors), attribute(cu::kDeviceL2Bytes)},
                        device, attribute(cu::kDeviceHasMemoryPools) != 0);
}

}  // namespace

int cuda_device_count() {
  int devices = 0;
  try {
    cu::check(cu::driver().device_count(&devices), "counting GPUs");
  } catch (const BackendError&) {
    return 0;
  }
  return devices;
}

Backend& cuda_backend(int index) {
  // Python asks for each tensor, so one that exists is found with no lock.
  constexpr int kMostGpus = 256;
  static std::array<std::atomic<Backend*>, kMostGpus> backends;
  if (index < 0 || index >= kMostGpus) refuse_missing_gpu(index);
  if (Backend* known = backends[index]) return *known;
  std::unique_ptr<Backend> made(make_backend(index));
  Backend* first = nullptr;
  return backends[index].compare_exchange_strong(first, made.get()) ? *made.release() : *first;
}

}  // namespace tw::runtime
