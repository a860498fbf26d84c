// What a compile may know of the launch's arguments and grid. Passes learn it by asking, and the questions and answers
// become the guard of the compiled variant, so an argument that no pass asks about never causes another compile.
// A "yes" may be relied on. A "no" means only "not known": code compiled under it must be right either way.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/scalar.hpp"

namespace tw {

/// Facts about one integer argument, or one pointer's address.
enum Fact : std::uint8_t {
  kMultipleOf2 = 1,
  kMultipleOf4 = 2,
  kMultipleOf8 = 4,
  kMultipleOf16 = 8,
  kIsOne = 16,
  kIsZero = 32,
  kIsPositive = 64,
};
using FactSet = std::uint8_t;

constexpr FactSet facts_of(Bits value) {
  const auto multiples = static_cast<FactSet>((~value & (value - 1)) & 15);
  return multiples | (value == 1 ? kIsOne : 0) | (value == 0 ? kIsZero : 0) |
         (static_cast<std::int64_t>(value) > 0 ? kIsPositive : 0);
}

/// A variant suits a launch whose arguments answer these questions alike. It is right, though perhaps slower than
/// another, for one that gives every "yes".
struct Guard {
  struct Argument {
    int param;
    FactSet asked;
    FactSet answers;
  };
  struct Pair {
    int first;
    int second;
    bool disjoint;
  };
  /// Whether no side of the grid is longer than that.
  struct GridLimit {
    std::int32_t programs;
    bool holds;
  };
  std::vector<Argument> arguments;
  std::vector<Pair> pairs;
  std::vector<GridLimit> grid_limits;
};

class Facts {
 public:
  /// Nothing is known.
  Facts() = default;
  /// `known` has an entry for each parameter. `disjoint` tells whether two pointer arguments' buffers do not overlap.
  Facts(std::vector<FactSet> known, std::function<bool(int, int)> disjoint, std::int32_t longest_side = INT32_MAX)
      : known_(std::move(known)), disjoint_(std::move(disjoint)), longest_side_(longest_side) {}

  bool ask(int param, Fact fact);

  /// Whether `divisor`, a power of two, divides the argument. Never true above 16.
  bool is_multiple(int param, std::int64_t divisor);

  bool are_disjoint(int first, int second);

  /// Whether no side of the grid has more programs than that.
  bool is_grid_within(std::int32_t programs);

  const Guard& guard() const { return guard_; }

 private:
  std::vector<FactSet> known_;
  std::function<bool(int, int)> disjoint_;
  std::int32_t longest_side_ = INT32_MAX;
  Guard guard_;
};

}  // namespace tw
