#include "analysis/facts.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace tw {

bool Facts::ask(int param, Fact fact) {
  if (param >= count(known_)) return false;
  auto& asked = guard_.arguments;
  auto entry = std::find_if(asked.begin(), asked.end(), [&](const auto& other) { return other.param == param; });
  if (entry == asked.end()) entry = asked.insert(entry, {param, 0, 0});
  entry->asked |= fact;
  entry->answers |= known_[param] & fact;
  return (known_[param] & fact) != 0;
}

bool Facts::is_multiple(int param, std::int64_t divisor) {
  return divisor <= 1 || (divisor <= 16 && ask(param, static_cast<Fact>(divisor / 2)));
}

bool Facts::are_disjoint(int first, int second) {
  if (first == second || !disjoint_) return false;
  if (first > second) std::swap(first, second);
  for (const Guard::Pair& pair : guard_.pairs) {
    if (pair.first == first && pair.second == second) return pair.disjoint;
  }
  guard_.pairs.push_back({first, second, disjoint_(first, second)});
  return guard_.pairs.back().disjoint;
}

bool Facts::is_grid_within(std::int32_t programs) {
  auto& asked = guard_.grid_limits;
  if (std::ranges::find(asked, programs, &Guard::GridLimit::programs) == asked.end())
    asked.push_back({programs, longest_side_ <= programs});
  return longest_side_ <= programs;
}

}  // namespace tw
