#include "interp/history.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace tw::interp {

void History::start_program() {
  programs_.emplace_back();
  acquired_ = decltype(acquired_)();
  unsearched_.clear();
  releases_seen_ = decltype(releases_seen_)();
  known_ = decltype(known_)();
}

void History::release(Bits address, Time time) {
  std::vector<Release>& there = releases_[address];
  const int program = count(programs_) - 1;
  // No other program can come between two releases of this one, so the later stands for both.
  if (!there.empty() && there.back().program == program) there.pop_back();
  there.push_back({time, program});
  std::vector<Event>& own = programs_.back().releases;
  if (!own.empty() && own.back().address == address) own.pop_back();
  own.push_back({time, address});
}

void History::acquire(Bits address, Time time) {
  if (!releases_.contains(address) || !acquired_.insert(address).second) return;
  programs_.back().acquires.push_back({time, address});
  unsearched_.push_back({time, address});
}

bool History::is_ordered(int program, Time time) {
  const auto is_known = [&] { return known_.contains(program) && known_[program].until >= time; };
  if (is_known() || is_ordered_directly(programs_[program], time)) return true;
  search();
  return is_known();
}

bool History::is_ordered_directly(const Program& program, Time time) const {
  const auto first = std::ranges::lower_bound(program.releases, time, {}, &Event::time);
  return std::any_of(first, program.releases.end(), [&](const Event& it) { return acquired_.contains(it.address); });
}

void History::search() {
  while (!unsearched_.empty()) {
    const Event acquire = unsearched_.back();
    unsearched_.pop_back();
    const std::vector<Release>& there = releases_[acquire.address];
    for (std::size_t& next = releases_seen_[acquire.address]; next < there.size() && there[next].time < acquire.time;
         ++next) {
      Known& known = known_[there[next].program];
      known.until = std::max(known.until, there[next].time);
      const std::vector<Event>& its = programs_[there[next].program].acquires;
      while (known.acquires_seen < its.size() && its[known.acquires_seen].time <= known.until) {
        unsearched_.push_back(its[known.acquires_seen++]);
      }
    }
  }
}

}  // namespace tw::interp
