#include "support/locks.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <thread>

#include "support/interrupts.hpp"

namespace tw {
namespace {

/// A prime, since addresses are aligned.
std::array<std::mutex, 31> mutexes;

/// Grows in each forked child.
std::atomic<std::uint32_t> generation = 1;

void lock_all() {
  for (std::mutex& mutex : mutexes) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

[[maybe_unused]] const int kForkHandlers = pthread_atfork(lock_all, unlock_all, [] {
  ++generation;
  unlock_all();
});

}  // namespace

BriefLock::BriefLock(const void* object) : held_(mutexes[reinterpret_cast<std::uintptr_t>(object) % mutexes.size()]) {}

void WorkMutex::lock() {
  constexpr std::chrono::microseconds kLongestPause(1000);
  for (std::chrono::microseconds pause(1); holder_.exchange(generation, std::memory_order_acquire) == generation;) {
    allow_interrupt();
    std::this_thread::sleep_for(pause);
    pause = std::min(2 * pause, kLongestPause);
  }
}

}  // namespace tw
