#pragma once

#include "ir/builder.hpp"

namespace tw::passes {

/// What one iteration adds to a carried integer or pointer.
struct Advance {
  struct Addend {
    ir::Value* value;
    bool is_subtracted;
  };
  std::vector<Addend> addends;

  /// Whether every addend is defined outside `loop`.
  bool is_even(const ir::Op& loop) const;

  /// The sum, of `type`, of what `operand` makes of each addend.
  ir::Value* total(ir::Builder& builder, const ir::Type& type,
                   const std::function<ir::Value*(ir::Value*)>& operand) const;
};

/// How `next` is reached from `carried` by additions alone, if it is.
std::optional<Advance> find_advance(const ir::Value* carried, const ir::Value* next);

}  // namespace tw::passes
