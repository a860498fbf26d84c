#include "support/interrupts.hpp"

#include <atomic>
#include <stdexcept>

namespace tw {
namespace {

std::atomic<void (*)()> host_check = nullptr;
thread_local const std::stop_token* own_stop = nullptr;

}  // namespace

void set_interrupt_check(void (*check)()) { host_check = check; }

InterruptedBy::InterruptedBy(const std::stop_token& stop) { own_stop = &stop; }
InterruptedBy::~InterruptedBy() { own_stop = nullptr; }

void allow_interrupt() {
  if (own_stop != nullptr && own_stop->stop_requested()) throw std::runtime_error("the work was interrupted");
  const auto check = host_check.load(std::memory_order_relaxed);
  if (check == nullptr) return;
  thread_local std::chrono::steady_clock::time_point last;
  const auto now = std::chrono::steady_clock::now();
  if (now - last < kInterruptPeriod) return;
  last = now;
  check();
}

}  // namespace tw
