// The least and the greatest that an integer can be, whatever the arguments.
#pragma once

#include <limits>
#include <unordered_map>

#include "ir/ir.hpp"

namespace tw::analysis {

/// Products of two ends fit in 128 bits, and u64 is left out.
__extension__ using Wide = __int128;

struct Interval {
  Wide least;
  Wide greatest;

  bool lies_in(DType type) const;
};

class Intervals {
 public:
  /// No side of the grid is longer than `most_programs`, nor than a ProgramId's own bound.
  explicit Intervals(std::int32_t most_programs = std::numeric_limits<std::int32_t>::max())
      : most_programs_(most_programs) {}

  /// Of all the elements of an integer or a bool.
  Interval of(const ir::Value* value);

 private:
  std::optional<Interval> unwrapped(const ir::Value* value);
  std::optional<Interval> computed(const ir::Op& op);

  std::int32_t most_programs_;
  std::unordered_map<const ir::Value*, Interval> known_;
};

}  // namespace tw::analysis
