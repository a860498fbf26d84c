#pragma once

#include <deque>
#include <utility>

namespace tw {

/// This thread's own T, made at first use. Unlike a `thread_local` one it takes no room from a small stack, and may
/// still be used by the destructors that run as a thread or the process ends.
template <class T>
T& per_thread() {
  thread_local T* own = nullptr;
  if (own == nullptr) {
    struct Reaper {
      ~Reaper() { delete std::exchange(own, nullptr); }
    };
    own = new T();
    thread_local Reaper reaper;
  }
  return *own;
}

/// Borrows one of this thread's T, and clears it. It keeps its capacity, so a repeated call allocates nothing.
template <class T>
class Spare {
 public:
  Spare() : pool_(per_thread<Pool>()) {
    if (pool_.borrowed == pool_.items.size()) pool_.items.emplace_back();
    item_ = &pool_.items[pool_.borrowed++];
    item_->clear();
  }
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { --pool_.borrowed; }

  T& operator*() const { return *item_; }
  T* operator->() const { return item_; }

 private:
  struct Pool {
    std::deque<T> items;
    std::size_t borrowed = 0;
  };

  Pool& pool_;
  T* item_;
};

}  // namespace tw
