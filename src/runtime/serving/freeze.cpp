#include "runtime/serving/freeze.hpp"

#include <algorithm>
#include <utility>

#include "runtime/program.hpp"
#include "runtime/report.hpp"
#include "tilewright/serving.hpp"

namespace tw {
namespace {

std::atomic<bool> frozen = false;
std::atomic<std::uint64_t> warm_ups = 0;
/// The number of the one that this thread is in, or 0.
thread_local std::uint64_t current_warm_up = 0;

class WarmUpScope {
 public:
  explicit WarmUpScope(std::uint64_t number = ++warm_ups) : before_(std::exchange(current_warm_up, number)) {}
  WarmUpScope(const WarmUpScope&) = delete;
  WarmUpScope& operator=(const WarmUpScope&) = delete;
  ~WarmUpScope() { current_warm_up = before_; }

 private:
  std::uint64_t before_;
};

/// A deleter, which is the one thing that a shared pointer can be asked for.
struct MadeInWarmUp {
  std::uint64_t number;
  std::shared_ptr<const void> memory;

  void operator()(const void* /*address*/) { memory.reset(); }
};

}  // namespace

bool runtime::is_frozen() { return frozen.load(std::memory_order_relaxed); }
bool runtime::is_warming_up() { return current_warm_up != 0; }

std::shared_ptr<const void> runtime::owner_for_warm_up(std::shared_ptr<const void> memory) {
  const void* address = memory.get();
  return {address, MadeInWarmUp{current_warm_up, std::move(memory)}};
}

bool runtime::is_made_in_this_warm_up(const std::shared_ptr<const void>& owner) {
  const auto* made = is_warming_up() ? std::get_deleter<MadeInWarmUp>(owner) : nullptr;
  return made != nullptr && made->number == current_warm_up;
}

void runtime::outside_warm_up(const std::function<void()>& work) {
  const WarmUpScope scope(0);
  work();
}

void warm_up(const std::function<void()>& work) {
  const WarmUpScope scope;
  work();
}

void warm_up(std::int64_t least, std::int64_t most, const std::function<void(std::int64_t)>& work) {
  if (least < 0 || most < least) runtime::refuse("the sizes from {} to {} are no range of sizes", least, most);
  constexpr std::int64_t kFirstRun = 4096;
  constexpr std::int64_t kRun = 17;
  const WarmUpScope scope;
  for (std::int64_t size = least, run = kFirstRun;; run = kRun) {
    for (; run > 0; --run, ++size) {
      work(size);
      if (size == most) return;
    }
    size += std::clamp<std::int64_t>(most - size - (kRun - 1), 0, size / 8);
  }
}

void freeze() { frozen = true; }
void thaw() { frozen = false; }

std::int64_t compile_count() { return runtime::statistics().compiles; }

}  // namespace tw
