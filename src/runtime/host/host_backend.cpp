// The devices that run on host memory: cpu, interp and the simulators.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "interp/interpreter.hpp"
#include "runtime/devices/backend.hpp"
#include "runtime/devices/cooperative.hpp"
#include "runtime/host/c_compiler.hpp"
#include "runtime/host/native_code.hpp"
#include "runtime/host/spare_memory.hpp"
#include "runtime/host/threads.hpp"
#include "sim/simulator.hpp"
#include "support/report.hpp"
#include "support/stack.hpp"

namespace tw::runtime {
namespace {

/// Runs a variant that has no binary.
class Emulated final : public Executable {
 public:
  explicit Emulated(std::shared_ptr<const Variant> variant) : variant_(std::move(variant)) {}

  void run(const Launch& launch) const override {
    // They recurse into nested blocks, and keep a warp's registers in their frames.
    constexpr std::size_t kStackBytes = 512 << 10;
    with_stack_of(kStackBytes, [this, &launch] { variant_->threads ? simulate(launch) : interpret(launch); });
  }

 private:
  void interpret(const Launch& launch) const {
    if (variant_->plan.cooperative && programs_in(launch.grid) > 1)
      refuse_cooperative(launch.grid, "the interpreter runs one at a time");
    interp::run(*variant_->function, launch.grid, launch.arguments, launch.name_of_address);
  }

  void simulate(const Launch& launch) const {
    sim::Options options{.multiprocessors = launch.multiprocessors};
    if (variant_->plan.cooperative) {
      if (programs_in(launch.grid) > kMaxProgramsAtOnceOnHost)
        refuse_cooperative(launch.grid, fmt::format("a simulator runs at most {}", kMaxProgramsAtOnceOnHost));
      options.multiprocessors = static_cast<int>(programs_in(launch.grid));
    }
    // Only a While can wait for an earlier program. Without one, a random order finds more mistakes.
    options.starts_in_order |= ir::contains(variant_->function->body(), ir::OpKind::While);
    sim::run(*variant_->threads, variant_->plan, launch.grid, launch.arguments, options);
  }

  std::shared_ptr<const Variant> variant_;
};

class HostMark final : public Mark {
 public:
  void record(void* /*stream*/) override { time_.store(std::chrono::steady_clock::now(), std::memory_order_relaxed); }
  bool is_done() const override { return true; }
  void synchronize() const override {}
  double seconds_since(const Mark& earlier) const override {
    return std::chrono::duration<double>(time_.load() - static_cast<const HostMark&>(earlier).time_.load()).count();
  }

 private:
  std::atomic<std::chrono::steady_clock::time_point> time_;
};

class HostBackend final : public Backend {
 public:
  using Backend::Backend;

  std::string description() const override {
    if (traits.kind == Device::Kind::Interpreter) return "the reference interpreter";
    if (traits.kind == Device::Kind::Simulator) return fmt::format("a simulated sm_{} GPU", traits.arch);
    return fmt::format("{} threads, {}", traits.multiprocessors,
                       find_c_compiler().empty() ? "interpreted" : cpu::name_of(cpu::host_isa()));
  }

  Target target() const override {
    if (traits.kind != Device::Kind::Cpu) return {traits.kind, traits.arch};
    if (!find_c_compiler().empty()) return {.kind = Device::Kind::Cpu, .isa = cpu::host_isa()};
    if (!warned_.test_and_set()) {
      warn("no C compiler was found, so CPU kernels run on the interpreter, far more slowly: " + c_compiler_advice());
    }
    return {Device::Kind::Interpreter};
  }

  std::unique_ptr<Executable> load(std::shared_ptr<const Variant> variant) override {
    if (variant->function) return std::make_unique<Emulated>(std::move(variant));
    return load_native_code(*variant);
  }

  void* allocate(std::size_t bytes) override {
    // As on a GPU, so that the simulators compile the variants that it would.
    constexpr std::size_t kAlignment = 256;
    return std::aligned_alloc(kAlignment, round_up(bytes, kAlignment));
  }
  void deallocate(void* memory) noexcept override { std::free(memory); }
  void* allocate_in_order(std::size_t bytes, void* /*stream*/) override { return take_spare_memory(bytes); }
  void deallocate_in_order(void* memory, void* /*stream*/) noexcept override { give_back_spare_memory(memory); }
  std::shared_ptr<void> allocate_pinned(std::size_t bytes) override { return {allocate(bytes), &std::free}; }

  void copy(void* /*stream*/, void* to, const void* from, std::size_t bytes) override { std::memmove(to, from, bytes); }

  void set_bytes(void* /*stream*/, void* to, std::uint8_t value, std::size_t bytes) override {
    // A long memset bypasses the caches, and could not flush them.
    constexpr std::size_t kPiece = 1024;
    for (std::size_t done = 0; done < bytes; done += kPiece) {
      std::memset(static_cast<char*>(to) + done, value, std::min(kPiece, bytes - done));
    }
  }

  std::shared_ptr<void> create_stream() override { return nullptr; }
  void synchronize(void* /*stream*/) override {}
  void synchronize_all() override {}

  std::unique_ptr<Mark> create_mark() override { return std::make_unique<HostMark>(); }
  void wait_for(void* /*stream*/, const Mark& mark) override { mark.synchronize(); }

 private:
  mutable std::atomic_flag warned_;
};

std::int64_t last_level_cache_bytes() {
  // Servers report the sum over all their dies, of which one core sees only its own.
  return std::clamp<std::int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 16 << 20, 128 << 20);
}

Backend* make_simulator(int arch, int multiprocessors = sim::Options().multiprocessors) {
  return new HostBackend({.kind = Device::Kind::Simulator,
                          .name = fmt::format("sim:sm_{}", arch),
                          .arch = arch,
                          .multiprocessors = multiprocessors});
}

}  // namespace

Backend& cpu_backend() {
  static auto* backend = new HostBackend({.kind = Device::Kind::Cpu,
                                          .name = "cpu",
                                          .multiprocessors = cpu_threads(),
                                          .cache_bytes = last_level_cache_bytes()});
  return *backend;
}

Backend& interpreter_backend() {
  static auto* backend = new HostBackend({.kind = Device::Kind::Interpreter, .name = "interp"});
  return *backend;
}

Backend& simulator_backend(int arch) {
  static Backend* ampere = make_simulator(80);
  static Backend* hopper = make_simulator(90);
  return arch == 90 ? *hopper : *ampere;
}

Backend& h100_simulator_backend() {
  static Backend* backend = make_simulator(90, 132);
  return *backend;
}

}  // namespace tw::runtime
