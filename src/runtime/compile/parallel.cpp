#include "runtime/compile/parallel.hpp"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <thread>

#include "runtime/host/threads.hpp"
#include "support/interrupts.hpp"

namespace tw::runtime {
namespace {

class Jobs {
 public:
  Jobs(std::size_t size, const std::function<void(std::size_t)>& job) : size_(size), job_(job) {}

  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (started_ < size_ && !failure_ && !stop.stop_requested()) {
      const std::size_t index = started_++;
      lock.unlock();
      try {
        job_(index);
        lock.lock();
        finished_.push_back(index);
      } catch (...) {
        if (!lock) lock.lock();
        if (!failure_) failure_ = std::current_exception();
      }
      changed_.notify_one();
    }
  }

  std::size_t next_finished() {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kInterruptPeriod, [&] { return failure_ || !finished_.empty(); })) {
      lock.unlock();
      allow_interrupt();
      lock.lock();
    }
    if (failure_) std::rethrow_exception(failure_);
    const std::size_t index = finished_.front();
    finished_.pop_front();
    return index;
  }

 private:
  const std::size_t size_;
  const std::function<void(std::size_t)>& job_;

  std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable changed_;
  std::size_t started_ = 0;
  std::deque<std::size_t> finished_;
  std::exception_ptr failure_;
};

}  // namespace

std::size_t parallel_jobs() { return usable_cores(); }

void in_parallel(std::size_t size, const std::function<void(std::size_t)>& job,
                 const std::function<void(std::size_t)>& finished) {
  const std::size_t threads = std::min(size, parallel_jobs());
  Jobs jobs(size, job);
  std::vector<std::jthread> workers;
  try {
    while (threads > 1 && workers.size() < threads) {
      workers.emplace_back([&](const std::stop_token& stop) {
        const InterruptedBy stopping(stop);
        jobs.work(stop);
      });
    }
  } catch (const std::system_error&) {
    // The process has no room for more threads. Those that have started do the work, or else this one.
  }
  try {
    for (std::size_t done = 0; done < size; ++done) {
      if (workers.empty()) job(done);
      const std::size_t index = workers.empty() ? done : jobs.next_finished();
      if (finished) finished(index);
    }
  } catch (...) {
    for (std::jthread& worker : workers) worker.request_stop();
    throw;
  }
}

}  // namespace tw::runtime
