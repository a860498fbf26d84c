// Happens-before, as vector clocks. An agent is anything whose accesses are in order among themselves: a warp, a warp's
// queue of copies, a warpgroup's wgmmas, the TMA loads that end on one mbarrier. Lanes share their warp's entry.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace tw::sim {

using Mask = std::uint32_t;
using Time = std::uint32_t;

inline constexpr Mask kFullMask = ~Mask{0};
inline constexpr int kAllLanes = 32;  ///< In place of a lane: several of them, or the warp as one.

constexpr Mask mask_of(int lane) { return lane == kAllLanes ? kFullMask : Mask{1} << lane; }
constexpr int first_lane(Mask lanes) { return std::countr_zero(lanes); }

template <class Visit>
void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

/// Who touched a place, when and with which step. Times start at 1, so zeros mean "nobody", which every clock knows.
struct Access {
  static constexpr int kMaxTime = (1 << 26) - 1;
  static constexpr int kMaxStep = (1 << 22) - 1;
  static constexpr int kMaxAgent = (1 << 10) - 1;

  std::uint64_t time : 26 = 0;
  std::uint64_t step : 22 = 0;
  std::uint64_t agent : 10 = 0;
  std::uint64_t lane : 6 = 0;

  bool exists() const { return time != 0; }
  bool operator==(const Access& other) const {
    return std::bit_cast<std::uint64_t>(*this) == std::bit_cast<std::uint64_t>(other);
  }
};

class Clock {
 public:
  bool knows(Access access) const {
    if (access.agent >= entries_.size()) return !access.exists();
    const Entry& entry = entries_[access.agent];
    return access.time <= entry.all || (access.time <= entry.some && (mask_of(access.lane) & ~entry.lanes) == 0);
  }

  /// Learns what those lanes of `agent` did up to `time`.
  void learn(int agent, Time time, Mask lanes = kFullMask);
  void join(const Clock& other);

 private:
  /// Every lane is known up to `all`, and `lanes` up to `some`. Merging two sets of lanes keeps the later time, which
  /// may hide a race but never invents one.
  struct Entry {
    Time all = 0;
    Time some = 0;
    Mask lanes = 0;

    void learn(Time time, Mask which);
  };

  std::vector<Entry> entries_;
};

/// What a thread knows, or what a barrier hands on.
struct Knowledge {
  Clock ordered;
  Clock fenced;  ///< The part of it that has also passed a proxy fence, and that TMA and wgmma therefore see.

  void join(const Knowledge& other) {
    ordered.join(other.ordered);
    fenced.join(other.fenced);
  }
};

}  // namespace tw::sim
