#pragma once

#include <array>
#include <vector>

#include "sim/clock.hpp"

namespace tw::sim {

/// The asynchronous operations of one kind that a warp's lanes have issued. Each lane has its own commit groups.
class AsyncQueue {
 public:
  int agent = 0;  ///< 0 until the first operation.

  /// Returns the operation's time.
  Time issue(Mask lanes, int step);
  void commit(Mask lanes);
  /// Completes all but the latest `pending` groups of each lane.
  void wait(Mask lanes, int pending);
  /// Leaves it to an mbarrier to tell when the lanes' operations are complete.
  void hand_over(Mask lanes);

  Time now() const { return now_; }
  /// The lane knows that its operations up to this time are complete.
  Time awaited(int lane) const { return awaited_[lane]; }
  /// Teaches `clock` what the lanes have awaited.
  void publish(Mask lanes, Clock& clock) const;
  /// The step of an operation that nothing has awaited, or -1.
  int unfinished_step() const;

 private:
  struct Group {
    Mask lanes;
    Time time;
  };

  Time now_ = 0;
  int last_step_ = -1;
  std::vector<Group> groups_;
  std::array<Time, 32> issued_{};
  std::array<Time, 32> awaited_{};
};

}  // namespace tw::sim
