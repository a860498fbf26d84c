#pragma once

#include "ir/builder.hpp"

namespace tw::front {

/// Operations and inlined calls in one kernel.
inline constexpr int kMaxKernelSize = 250'000;

/// The builder of every front end. It folds constants as it goes, so that `ir::constant_bits` tells whether a user's
/// expression is constant, and it refuses tiles and kernels past the limits, at its current place.
class Emitter : public ir::Builder {
 public:
  using Builder::Builder;

  ir::Values create(ir::OpKind kind, ir::Attrs attrs, ir::Values operands, const std::vector<ir::Type>& results,
                    std::vector<ir::Block*> regions) override;

  /// Counts one step towards kMaxKernelSize.
  void spend();

  void check_shape(const ir::Shape& shape) const;

  /// NumPy's broadcasting rule.
  ir::Shape common_shape(const ir::Shape& a, const ir::Shape& b) const;
  ir::Values broadcast_together(ir::Values values);
  ir::Value* elementwise(ir::Fn fn, ir::Values operands) { return apply(fn, broadcast_together(std::move(operands))); }

  /// Whether each number or pointer is nonzero.
  ir::Value* truth(ir::Value* value);
  ir::Value* negate(ir::Value* condition) { return apply(ir::Fn::Not, {condition}); }

  /// Brings a bool tile to `shape`, lining axes up from the last. Along an axis that cannot be stretched to fit, an
  /// element is true if any is. The empty shape therefore asks whether any element at all is true.
  ir::Value* project(ir::Value* condition, const ir::Shape& shape);

  /// Puts an operation that is in no block, or all those of a block that is no region, at the current position.
  void append(ir::Op& op);
  void splice(ir::Block& from);

 private:
  ir::Value* fold(ir::Fn fn, const ir::Values& operands, const ir::Type& result);
  ir::Value* simplify_logic(ir::Fn fn, const ir::Values& operands);

  int size_ = 0;
};

/// The value of a constant integer or bool scalar. A u64 from 2^63 up gives the largest i64.
std::optional<std::int64_t> constant_integer(const ir::Value* value);

/// The operand of the cast that made `value`, if it has that element type; else null.
ir::Value* cast_from(const ir::Value* value, DType type);

}  // namespace tw::front
