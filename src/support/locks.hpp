// Locks that survive a fork, after which the threads that held them no longer exist.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tw {

/// Guards an object for a look-up or an update, which a fork waits for. Objects share their mutexes, so its holder must
/// take no other lock, call no handler, and destroy nothing that might.
class BriefLock {
 public:
  explicit BriefLock(const void* object);

 private:
  std::lock_guard<std::mutex> held_;
};

/// Lets one thread at a time do long work, such as a compile. A wait for it can be interrupted. A fork does not wait,
/// and the child finds it free: so the work must leave shared data whole at every moment, or change it under a
/// BriefLock.
class WorkMutex {
 public:
  void lock();
  void unlock() { holder_.store(0, std::memory_order_release); }

 private:
  std::atomic<std::uint32_t> holder_ = 0;  ///< The generation of the process that holds it, or 0.
};

}  // namespace tw
