#include "runtime/serving/freeze.hpp"

#include <algorithm>
#include <utility>

#include "runtime/program.hpp"
#include "runtime/report.hpp"
#include "tilewright/serving.hpp"

namespace tw {
namespace {

std::atomic<bool> frozen = false;
thread_local bool warming_up = false;

class WarmUpScope {
 public:
  WarmUpScope() = default;
  WarmUpScope(const WarmUpScope&) = delete;
  WarmUpScope& operator=(const WarmUpScope&) = delete;
  ~WarmUpScope() { warming_up = before_; }

 private:
  bool before_ = std::exchange(warming_up, true);
};

}  // namespace

bool runtime::is_frozen() { return frozen.load(std::memory_order_relaxed); }
bool runtime::is_warming_up() { return warming_up; }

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
