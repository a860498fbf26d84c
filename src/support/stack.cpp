#include "support/stack.hpp"

#include <pthread.h>

#include <cstdint>
#include <exception>

#include "support/diagnostics.hpp"

namespace tw {
namespace {

struct Stack {
  std::uintptr_t lowest = 0;
  std::size_t bytes = 0;
};

Stack own_stack() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(lowest), bytes};
}

struct Job {
  const std::function<void()>& work;
  std::exception_ptr failure;
};

void* run_job(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

std::optional<std::size_t> stack_left() {
  thread_local const Stack stack = own_stack();
  const std::size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  return left < stack.bytes ? std::optional(left) : std::nullopt;
}

void with_stack_of(std::size_t bytes, const std::function<void()>& work) {
  bytes *= kFrameGrowth;
  if (stack_left() >= bytes) return work();
  // The thread's own variables, and those of every library in the process, come out of its stack.
  constexpr std::size_t kForThreadLocals = 4 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes + kForThreadLocals);
  Job job{work, nullptr};
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run_job, &job);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    throw BackendError(
        fmt::format("this kernel needs {} MiB of stack to compile, and no such thread can be started", bytes >> 20));
  }
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace tw
