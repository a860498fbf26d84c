#include "runtime/host/native_code.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <latch>
#include <thread>

#include "runtime/devices/cooperative.hpp"
#include "runtime/host/spread.hpp"
#include "runtime/host/threads.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// This thread's scratch, which only grows. Null when there is no room.
void* thread_scratch(std::int64_t bytes) {
  constexpr std::int64_t kPage = 4096;
  constexpr std::int64_t kHugePage = 2 << 20;
  thread_local std::unique_ptr<void, decltype(&std::free)> memory(nullptr, &std::free);
  thread_local std::int64_t capacity = 0;
  if (!memory || bytes > capacity) {
    // Large tiles spread evenly over the second-level cache only if their physical memory is contiguous.
    const std::int64_t alignment = bytes >= kHugePage / 8 ? kHugePage : kPage;
    capacity = round_up(bytes + 1, alignment);
    memory.reset();
    memory.reset(std::aligned_alloc(alignment, capacity));
    if (memory && alignment == kHugePage) madvise(memory.get(), capacity, MADV_HUGEPAGE);
  }
  return memory.get();
}

/// Loads from an anonymous file, which works where the temporary folder forbids running code.
void* open_from_memory(std::string_view binary) {
  const Descriptor file(memfd_create("tilewright-kernel", MFD_CLOEXEC));
  struct stat status {};
  if (!write_all(file, binary) || fstat(file.get(), &status) != 0) return nullptr;
  // dlopen takes a path that it has seen for the library that it loaded then, and descriptors are reused. So the path
  // spells the file's inode number, in steps that lead nowhere.
  std::string path = "/proc/self/fd/";
  for (auto bits = status.st_ino; bits != 0; bits /= 2) path += bits % 2 == 0 ? "/" : "./";
  return dlopen((path + std::to_string(file.get())).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* open_from_file(std::string_view binary) {
  const TemporaryFolder folder;
  const std::string path = folder / "kernel.so";
  if (!write_file(path, binary)) throw BackendError(fmt::format("cannot write {}: {}", path, last_system_error()));
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw BackendError(fmt::format("cannot load the compiled kernel: {}", dlerror()));
  return library;
}

class NativeCode final : public Executable {
 public:
  explicit NativeCode(const Variant& variant)
      : library_(open_from_memory(variant.binary)),
        scratch_bytes_(variant.plan.scratch_bytes),
        is_cooperative_(variant.plan.cooperative) {
    if (!library_) library_.reset(open_from_file(variant.binary));
    entry_ = reinterpret_cast<cpu::Entry>(dlsym(library_.get(), variant.entry.c_str()));
    if (entry_ == nullptr) throw BackendError(fmt::format("the compiled kernel has no function '{}'", variant.entry));
  }

  void run(const Launch& launch) const override {
    std::array<Bits, kMaxParameters + 3> args;
    std::copy(launch.grid.begin(), launch.grid.end(),
              std::copy(launch.arguments.begin(), launch.arguments.end(), args.begin()));
    const std::int64_t programs = programs_in(launch.grid);
    if (is_cooperative_ && programs > 1) return run_at_once(args.data(), launch.grid);
    void* scratch = thread_scratch(scratch_bytes_);
    if (scratch == nullptr) {
      throw BackendError(fmt::format("cpu is out of memory: the kernel's tiles need {} bytes", scratch_bytes_));
    }
    if (programs <= 1 || cpu_threads() == 1) return entry_(args.data(), 0, programs, scratch);
    spreader_.run({programs, launch.arguments, [this] { return thread_scratch(scratch_bytes_) != nullptr; },
                   [this, &args](std::int64_t first, std::int64_t last) {
                     entry_(args.data(), first, last, thread_scratch(scratch_bytes_));
                   }});
  }

 private:
  struct Close {
    void operator()(void* library) const { dlclose(library); }
  };

  /// On a thread each. OpenMP may give fewer threads than it is asked for, and ends the process if it cannot start one.
  void run_at_once(const Bits* args, const GridSize& grid) const {
    const std::int64_t programs = programs_in(grid);
    if (programs > kMaxProgramsAtOnceOnHost)
      refuse_cooperative(grid, fmt::format("cpu runs at most {}", kMaxProgramsAtOnceOnHost));
    std::latch ready(programs);
    std::atomic<bool> are_all_ready = true;
    const auto run_one = [&](std::int64_t program) {
      void* scratch = thread_scratch(scratch_bytes_);
      if (scratch == nullptr) are_all_ready = false;
      ready.arrive_and_wait();
      if (are_all_ready) entry_(args, program, program + 1, scratch);
    };
    std::vector<std::thread> threads;
    try {
      while (count(threads) < programs) threads.emplace_back(run_one, count(threads));
    } catch (const std::exception&) {
      are_all_ready = false;
      ready.count_down(programs - count(threads));
    }
    for (std::thread& thread : threads) thread.join();
    if (!are_all_ready) refuse_cooperative(grid, "the process cannot get threads and memory for so many");
  }

  std::unique_ptr<void, Close> library_;
  std::int64_t scratch_bytes_;
  bool is_cooperative_;
  cpu::Entry entry_ = nullptr;
  mutable Spreader spreader_;
};

}  // namespace

std::unique_ptr<Executable> load_native_code(const Variant& variant) { return std::make_unique<NativeCode>(variant); }

}  // namespace tw::runtime
