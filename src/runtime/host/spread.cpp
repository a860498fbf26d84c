#include "runtime/host/spread.hpp"

#include <algorithm>
#include <bit>
#include <chrono>

#include "runtime/host/helpers.hpp"
#include "runtime/host/threads.hpp"

namespace tw::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using namespace std::chrono_literals;

/// Less work than this gains nothing from a team whose threads spin, and from helpers that must be woken.
constexpr Duration kLeastForTeam = 4us;
constexpr Duration kLeastForHelpers = 40us;
enum Brevity : std::uint8_t { kLong, kTooShortForHelpers, kTooShortForTeam };

/// Far longer than it takes to wake a thread on an idle core.
constexpr Duration kStall = 500us;
/// After a stall the team rests so many times as long, which bounds the share of time that stalls take.
constexpr int kRestForStall = 200;
constexpr Duration kLongestRest = 10s;

std::atomic<Clock::time_point> team_rests_until;

Brevity brevity_of(Duration work) {
  return work < kLeastForTeam ? kTooShortForTeam : (work < kLeastForHelpers ? kTooShortForHelpers : kLong);
}

/// Equal for launches whose arguments have the same numbers of bits.
std::uint64_t likeness_of(const Spreader::Programs& programs) {
  constexpr std::uint64_t kMixer = 0x9E3779B97F4A7C15;
  std::uint64_t hash = std::bit_width(static_cast<std::uint64_t>(programs.count)) * kMixer;
  for (const Bits argument : programs.arguments) hash = (hash ^ std::bit_width(argument)) * kMixer;
  return hash >> 58;
}

/// The programs that are left, for several threads to take.
class Queue {
 public:
  Queue(const Spreader::Programs& programs, std::int64_t first, int threads)
      : programs_(programs), threads_(threads), next_(first) {}

  /// Chunks start long, for the prefetcher, and shrink towards the end, so that the threads finish together.
  void work() {
    std::int64_t first = next_.load(std::memory_order_relaxed);
    if (first >= programs_.count || !programs_.prepare_thread()) return;
    const Clock::time_point start = Clock::now();
    while (first < programs_.count) {
      const std::int64_t last = first + 1 + (programs_.count - first - 1) / (std::int64_t{4} * threads_);
      if (!next_.compare_exchange_weak(first, last, std::memory_order_relaxed)) continue;
      programs_.run(first, last);
      first = next_.load(std::memory_order_relaxed);
    }
    const Duration::rep own = (Clock::now() - start).count();
    total_.fetch_add(own, std::memory_order_relaxed);
    Duration::rep longest = longest_.load(std::memory_order_relaxed);
    while (longest < own && !longest_.compare_exchange_weak(longest, own, std::memory_order_relaxed)) continue;
  }

  /// The time that all threads worked, and the one that worked longest.
  Duration total() const { return Duration(total_); }
  Duration longest() const { return Duration(longest_); }

 private:
  const Spreader::Programs& programs_;
  const int threads_;
  std::atomic<std::int64_t> next_;
  std::atomic<Duration::rep> total_ = 0;
  std::atomic<Duration::rep> longest_ = 0;
};

/// PyTorch's operators use the same team, whose threads spin between regions. Any others would compete with them.
Duration run_on_team(const Spreader::Programs& programs, std::int64_t first) {
  const int threads = startable_cpu_threads();
  Queue queue(programs, first, threads);
  const Clock::time_point start = Clock::now();
#pragma omp parallel num_threads(threads)
  queue.work();
  const Clock::time_point end = Clock::now();
  if (const Duration idle = end - start - queue.longest(); idle > std::max(kStall, queue.longest() / 8))
    team_rests_until.store(end + std::min(idle * kRestForStall, kLongestRest), std::memory_order_relaxed);
  return queue.total();
}

Duration run_on_helpers(const Spreader::Programs& programs, std::int64_t first) {
  const auto threads = static_cast<int>(std::min<std::int64_t>(cpu_threads(), programs.count - first));
  Queue queue(programs, first, threads);
  run_with_helpers(threads - 1, [&queue] { queue.work(); });
  return queue.total();
}

}  // namespace

void Spreader::run(const Programs& programs) {
  std::atomic<std::uint8_t>& known = brevities_[likeness_of(programs)];
  const std::uint8_t expected = known.load(std::memory_order_relaxed);
  const Clock::time_point start = Clock::now();
  const bool has_team = start > team_rests_until.load(std::memory_order_relaxed) && can_use_whole_team();

  std::int64_t done = 0;
  Duration work{};
  if (expected >= (has_team ? kTooShortForTeam : kTooShortForHelpers)) {
    // How long a program takes may depend on what it loads, so a sample comes first.
    for (const std::int64_t last : {1 + programs.count / 16, programs.count}) {
      if (work > kLeastForHelpers) break;
      programs.run(done, last);
      done = last;
      work = Clock::now() - start;
    }
  }
  if (done < programs.count) work += has_team ? run_on_team(programs, done) : run_on_helpers(programs, done);
  if (brevity_of(work) != expected) known.store(brevity_of(work), std::memory_order_relaxed);
}

}  // namespace tw::runtime
