#include "support/spelling.hpp"

#include <algorithm>

namespace tw {
namespace {

/// Whether so many slips are enough. A slip adds, drops or replaces a letter, or swaps two neighbours.
bool is_within(std::string_view a, std::string_view b, int slips) {
  const std::size_t same = std::ranges::mismatch(a, b).in1 - a.begin();
  a.remove_prefix(same);
  b.remove_prefix(same);
  if (a.empty() || b.empty()) return a.size() + b.size() <= static_cast<std::size_t>(slips);
  if (slips == 0) return false;
  const bool is_swap = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  const auto skipping = [&](int of_a, int of_b) { return is_within(a.substr(of_a), b.substr(of_b), slips - 1); };
  return skipping(1, 0) || skipping(0, 1) || skipping(1, 1) || (is_swap && skipping(2, 2));
}

}  // namespace

std::string_view nearest_spelling(std::string_view word, std::span<const std::string> names) {
  for (int slips = 1; slips <= (word.size() > 4 ? 2 : 1); ++slips) {
    const auto found =
        std::ranges::find_if(names, [&](const std::string& name) { return is_within(word, name, slips); });
    if (found != names.end()) return *found;
  }
  return "";
}

}  // namespace tw
