#include "sim/clock.hpp"

#include <algorithm>

namespace tw::sim {

void Clock::Entry::learn(Time time, Mask which) {
  if (time <= all) return;
  if (which == kFullMask) {
    all = time;
    return;
  }
  lanes = some > all ? lanes | which : which;
  some = std::max(some, time);
  if (lanes == kFullMask) all = some;
}

void Clock::learn(int agent, Time time, Mask lanes) {
  if (static_cast<std::size_t>(agent) >= entries_.size()) entries_.resize(agent + 1);
  entries_[agent].learn(time, lanes);
}

void Clock::join(const Clock& other) {
  if (entries_.size() < other.entries_.size()) entries_.resize(other.entries_.size());
  for (std::size_t agent = 0; agent < other.entries_.size(); ++agent) {
    const Entry& theirs = other.entries_[agent];
    Entry& ours = entries_[agent];
    ours.all = std::max(ours.all, theirs.all);
    if (theirs.some > ours.all) ours.learn(theirs.some, theirs.lanes);
  }
}

}  // namespace tw::sim
