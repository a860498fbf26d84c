#pragma once

#include <span>

#include "front/emitter.hpp"

namespace tw::front {

/// A value with operators, so that formulas read as formulas. The Nums of one formula have one shape, and a C++ number
/// takes the type of the Num beside it.
class Num {
 public:
  Num(Emitter& emit, ir::Value* value) : emit_(&emit), value_(value) {}

  Emitter& emit() const { return *emit_; }
  ir::Value* value() const { return value_; }
  DType dtype() const { return value_->type.dtype; }

  /// Constants of this type and shape.
  Num like(double number) const { return {*emit_, emit_->real(value_->type, number)}; }
  Num with_bits(Bits bits) const { return {*emit_, emit_->constant(value_->type, bits)}; }

  Num to(DType type) const { return {*emit_, emit_->cast(value_, type)}; }
  Num bitcast(DType type) const { return {*emit_, emit_->bitcast(value_, type)}; }

 private:
  Emitter* emit_;
  ir::Value* value_;
};

Num apply(ir::Fn fn, Num a);
Num apply(ir::Fn fn, Num a, Num b);
Num select(Num condition, Num a, Num b);
inline Num select(Num condition, double a, Num b) { return select(condition, b.like(a), b); }
inline Num select(Num condition, Num a, double b) { return select(condition, a, a.like(b)); }

/// The i32 tile of `shape` whose elements are their own coordinates on `axis`.
Num coordinates(Emitter& emit, const ir::Shape& shape, int axis);

/// Horner's rule, from the highest power down.
Num polynomial(Num x, std::span<const double> coefficients);

/// Applies `step` to the state until `unfinished` is false in every element. A finished element must stay as it is.
using Nums = std::vector<Num>;
Nums iterate(const Nums& state, const std::function<Num(const Nums&)>& unfinished,
             const std::function<Nums(const Nums&)>& step);

inline Num operator-(Num a) { return apply(ir::Fn::Neg, a); }
inline Num operator!(Num a) { return apply(ir::Fn::Not, a); }

#define TW_NUM_OPERATOR(symbol, fn)                                                       \
  inline Num operator symbol(Num a, Num b) { return apply(ir::Fn::fn, a, b); }            \
  inline Num operator symbol(Num a, double b) { return apply(ir::Fn::fn, a, a.like(b)); } \
  inline Num operator symbol(double a, Num b) { return apply(ir::Fn::fn, b.like(a), b); }
TW_NUM_OPERATOR(+, Add)
TW_NUM_OPERATOR(-, Sub)
TW_NUM_OPERATOR(*, Mul)
TW_NUM_OPERATOR(/, Div)
TW_NUM_OPERATOR(%, Rem)
TW_NUM_OPERATOR(&, And)
TW_NUM_OPERATOR(|, Or)
TW_NUM_OPERATOR(^, Xor)
TW_NUM_OPERATOR(<<, Shl)
TW_NUM_OPERATOR(>>, Shr)
TW_NUM_OPERATOR(==, Eq)
TW_NUM_OPERATOR(!=, Ne)
TW_NUM_OPERATOR(<, Lt)
TW_NUM_OPERATOR(<=, Le)
TW_NUM_OPERATOR(>, Gt)
TW_NUM_OPERATOR(>=, Ge)
#undef TW_NUM_OPERATOR

inline Num abs(Num x) { return apply(ir::Fn::Abs, x); }
inline Num fused(Num a, Num b, Num c) {
  return {a.emit(), a.emit().apply(ir::Fn::Fma, {a.value(), b.value(), c.value()})};
}
inline Num divide_exactly(Num a, Num b) { return apply(ir::Fn::DivExact, a, b); }

}  // namespace tw::front
