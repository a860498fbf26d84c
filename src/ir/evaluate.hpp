// The reference meaning of the elementwise table, shared by constant folding, the interpreter and the simulator.
#pragma once

#include <cstddef>

#include "ir/elementwise.hpp"
#include "support/scalar.hpp"

namespace tw::ir {

/// An elementwise operation with its types settled. Pointers count as u64. AddPtr has no such form: it needs a size.
struct TypedFn {
  Fn fn = Fn::Add;
  DType operand = i32;  ///< For Select, the type of the arms.
  DType result = i32;

  bool operator==(const TypedFn&) const = default;
};

/// out[i] = fn(a[i], b[i], c[i]) for i below `count`. Operands that `fn` lacks may be null. `out` may be an operand.
void evaluate(TypedFn fn, std::size_t count, Bits* out, const Bits* a, const Bits* b, const Bits* c);

inline Bits evaluate(TypedFn fn, Bits a, Bits b = 0, Bits c = 0) {
  // Nearly all arithmetic on addresses is of these kinds, which the general way takes ten times as long for.
  if (fn.result == i64 && (fn.operand == i64 || fn.operand == i32)) {
    if (fn.fn == Fn::Cast) return a;
    if (fn.fn == Fn::Add) return a + b;
    if (fn.fn == Fn::Mul) return a * b;
  }
  Bits out = 0;
  evaluate(fn, 1, &out, &a, &b, &c);
  return out;
}

}  // namespace tw::ir
