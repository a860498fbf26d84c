#include "sim/async_queue.hpp"

namespace tw::sim {

Time AsyncQueue::issue(Mask lanes, int step) {
  ++now_;
  last_step_ = step;
  for_each_lane(lanes, [&](int lane) { issued_[lane] = now_; });
  return now_;
}

void AsyncQueue::commit(Mask lanes) { groups_.push_back({lanes, now_}); }

void AsyncQueue::wait(Mask lanes, int pending) {
  for_each_lane(lanes, [&](int lane) {
    int younger = 0;
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      if ((group->lanes & mask_of(lane)) == 0 || younger++ < pending) continue;
      awaited_[lane] = std::max(awaited_[lane], group->time);
      group->lanes &= ~mask_of(lane);
    }
  });
  std::erase_if(groups_, [](const Group& group) { return group.lanes == 0; });
}

void AsyncQueue::hand_over(Mask lanes) {
  for_each_lane(lanes, [&](int lane) { issued_[lane] = 0; });
}

void AsyncQueue::publish(Mask lanes, Clock& clock) const {
  if (agent == 0) return;
  while (lanes != 0) {
    const Time time = awaited_[first_lane(lanes)];
    Mask alike = 0;
    for_each_lane(lanes, [&](int lane) { alike |= awaited_[lane] == time ? mask_of(lane) : 0; });
    clock.learn(agent, time, alike);
    lanes &= ~alike;
  }
}

int AsyncQueue::unfinished_step() const {
  for (std::size_t lane = 0; lane < issued_.size(); ++lane) {
    if (issued_[lane] > awaited_[lane]) return last_step_;
  }
  return -1;
}

}  // namespace tw::sim
