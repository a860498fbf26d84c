#include "runtime/host/helpers.hpp"

#include <semaphore.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

namespace tw::runtime {
namespace {

/// Not the standard's, whose wait yields the core for a whole time slice. Nor a condition variable, since glibc's
/// signal may wait for a thread that it woke before.
class Semaphore {
 public:
  Semaphore() { sem_init(&semaphore_, 0, 0); }
  Semaphore(const Semaphore&) = delete;
  ~Semaphore() { sem_destroy(&semaphore_); }

  void release() { sem_post(&semaphore_); }

  void acquire() {
    // About what it costs to sleep and be woken.
    const auto patience = std::chrono::steady_clock::now() + std::chrono::microseconds(50);
    while (std::chrono::steady_clock::now() < patience) {
      if (sem_trywait(&semaphore_) == 0) return;
    }
    while (sem_wait(&semaphore_) != 0) continue;
  }

 private:
  sem_t semaphore_;
};

class Helpers {
 public:
  void run(int helpers, const std::function<void()>& work) {
    Job job{work, helpers};
    std::unique_lock lock(mutex_);
    jobs_.push_back(&job);
    start_threads(helpers);
    const int woken = std::min(helpers, idle_);
    idle_ -= woken;
    lock.unlock();
    for (int i = 0; i < woken; ++i) calls_.release();
    work();
    lock.lock();
    std::erase(jobs_, &job);
    job.is_awaited = job.inside > 0;
    lock.unlock();
    if (job.is_awaited) job.ended.acquire();
  }

 private:
  struct Job {
    const std::function<void()>& work;
    int vacancies;
    int inside = 0;
    bool is_awaited = false;
    Semaphore ended;
  };

  void start_threads(int wanted) {
    try {
      for (; threads_ < wanted && has_room_; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::exception&) {
      has_room_ = false;
    }
  }

  [[noreturn]] void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const auto open = std::ranges::find_if(jobs_, [](const Job* job) { return job->vacancies > 0; });
      if (open == jobs_.end()) {
        ++idle_;
        lock.unlock();
        calls_.acquire();
        lock.lock();
        continue;
      }
      Job& job = **open;
      --job.vacancies;
      ++job.inside;
      lock.unlock();
      job.work();
      lock.lock();
      if (--job.inside > 0 || !job.is_awaited) continue;
      // The caller that this wakes may take the core.
      lock.unlock();
      job.ended.release();
      lock.lock();
    }
  }

  Semaphore calls_;
  std::mutex mutex_;  ///< Guards the rest, and the jobs' counts.
  std::vector<Job*> jobs_;
  int threads_ = 0;
  int idle_ = 0;  ///< Those that wait for a call, less the calls that are on their way.
  bool has_room_ = true;
};

}  // namespace

void run_with_helpers(int helpers, const std::function<void()>& work) {
  static auto* shared = new Helpers;
  shared->run(helpers, work);
}

}  // namespace tw::runtime
