#include "runtime/tuning/launch_gate.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace tw::tuning {
namespace {

constexpr std::chrono::seconds kLongestWait(5);

std::atomic<bool> is_closed = false;
std::atomic<int> threads_inside = 0;

/// Both nest, since handlers and hooks may launch and tune.
thread_local int own_launches = 0;
thread_local int own_closings = 0;

int own_share() { return own_launches > 0 ? 1 : 0; }

void open() {
  is_closed = false;
  is_closed.notify_all();
}

/// The other threads do not exist in a child.
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  is_closed = own_closings > 0;
  threads_inside = own_share();
});

}  // namespace

PassingLaunch::PassingLaunch() {
  if (own_launches++ > 0) return;
  for (++threads_inside; is_closed && own_closings == 0; ++threads_inside) {
    --threads_inside;
    is_closed.wait(true);
  }
}

PassingLaunch::~PassingLaunch() {
  if (--own_launches == 0) --threads_inside;
}

SoleLauncher::SoleLauncher() {
  if (own_closings == 0) {
    while (is_closed.exchange(true)) is_closed.wait(true);
    const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
    while (threads_inside > own_share()) {
      if (std::chrono::steady_clock::now() > deadline) {
        open();
        throw Crowded();
      }
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  ++own_closings;
}

SoleLauncher::~SoleLauncher() {
  if (--own_closings == 0) open();
}

}  // namespace tw::tuning
