// What a compile may know of the launch's arguments. Passes learn it by asking, and the questions with their answers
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
  std::vector<Argument> arguments;
  std::vector<Pair> pairs;
};

class Facts {
 public:
  /// Nothing is known.
  Facts() = default;
  /// `known` has an entry for each parameter. `disjoint` tells whether two pointer arguments' buffers do not overlap.
  Facts(std::vector<FactSet> known, std::function<bool(int, int)> disjoint)
      : known_(std::move(known)), disjoint_(std::move(disjoint)) {}

  bool ask(int param, Fact fact);

  /// Whether `divisor`, a power of two, divides the argument. Never true above 16.
  bool is_multiple(int param, std::int64_t divisor);

  bool are_disjoint(int first, int second);

  const Guard& guard() const { return guard_; }

 private:
  std::vector<FactSet> known_;
  std::function<bool(int, int)> disjoint_;
  Guard guard_;
};

}  // namespace tw
