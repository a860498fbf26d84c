// How a host that handles Ctrl-C, as Python does, gets to end long work.
#pragma once

#include <chrono>
#include <stop_token>

namespace tw {

/// How often long work looks.
inline constexpr std::chrono::milliseconds kInterruptPeriod(50);

/// `check` may be called on any thread. It ends that thread's work by throwing.
void set_interrupt_check(void (*check)());

/// Calls the host's check, unless this thread has done so within the period.
void allow_interrupt();

/// For its lifetime, a request to stop interrupts this thread: it works for another, which has been interrupted.
class InterruptedBy {
 public:
  explicit InterruptedBy(const std::stop_token& stop);
  InterruptedBy(const InterruptedBy&) = delete;
  InterruptedBy& operator=(const InterruptedBy&) = delete;
  ~InterruptedBy();
};

/// For loops that are too quick to read the clock in each round.
class InterruptCounter {
 public:
  void tick() {
    if (++ticks_ % kTicksInLook == 0) allow_interrupt();
  }

 private:
  static constexpr unsigned kTicksInLook = 64;
  unsigned ticks_ = 0;
};

}  // namespace tw
