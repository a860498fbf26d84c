#include "cuda/lower/division.hpp"

namespace tw::cuda {
namespace {

using ir::Fn;

/// What the hardware's division does, arranged so that all but two products are shared by the uses of one divisor.
/// The scale keeps the reciprocal a normal number.
Operand divide_floats(Emitter& emitter, Operand dividend, Operand divisor) {
  const auto number = [](double value) { return Operand::immediate(f32, from_double(f32, value)); };
  const Operand size = emitter.compute(Fn::Abs, {divisor}, f32);
  const Operand if_large = emitter.select(emitter.apply(Fn::Gt, size, number(0x1p126)), number(0.25), number(1));
  const Operand scale = emitter.select(emitter.apply(Fn::Lt, size, number(0x1p-126)), number(0x1p24), if_large);
  const Operand reciprocal = emitter.apply(Fn::Div, number(1), emitter.apply(Fn::Mul, divisor, scale));
  return emitter.apply(Fn::Mul, emitter.apply(Fn::Mul, dividend, scale), reciprocal);
}

Operand magnitude(Emitter& emitter, Operand value) {
  return emitter.cast(emitter.compute(Fn::Abs, {value}, value.type), u32);
}

/// The quotient from a 32-bit reciprocal is too small by one at most.
Operand divide_integers(Emitter& emitter, Fn fn, Operand dividend, Operand divisor, const Placer& place_shared) {
  const Operand x = magnitude(emitter, dividend);
  Operand n;
  Operand reciprocal;
  place_shared([&] {
    n = emitter.apply(Fn::Max, magnitude(emitter, divisor), 1);
    reciprocal = emitter.apply(Fn::Div, imm_u32(-1), n);
  });
  const Operand estimate = emitter.apply(Fn::MulHi, x, reciprocal);
  const Operand rest = emitter.apply(Fn::Sub, x, emitter.apply(Fn::Mul, estimate, n));
  // A divisor of 0 was taken for 1, which leaves the remainder of 0 that it should.
  Operand size = emitter.apply(Fn::Min, rest, emitter.apply(Fn::Sub, rest, n));
  Operand sign = dividend;
  if (fn == Fn::Div) {
    size = emitter.apply(Fn::Add, estimate, emitter.apply(Fn::Ge, rest, n));
    size = emitter.select(emitter.apply(Fn::Eq, divisor, 0), imm_u32(0), size);
    sign = emitter.apply(Fn::Xor, dividend, divisor);
  }
  const Operand result = emitter.cast(size, dividend.type);
  if (dividend.type == u32) return result;
  return emitter.select(emitter.apply(Fn::Lt, sign, 0), emitter.compute(Fn::Neg, {result}, i32), result);
}

}  // namespace

std::optional<Operand> divide_by_shared(Emitter& emitter, Fn fn, Operand dividend, Operand divisor) {
  if (dividend.type == f32 && fn == Fn::Div) return divide_floats(emitter, dividend, divisor);
  return divide_by_reciprocal(emitter, fn, dividend, divisor, [](const Emitter::Action& action) { action(); });
}

std::optional<Operand> divide_by_reciprocal(Emitter& emitter, Fn fn, Operand dividend, Operand divisor,
                                            const Placer& place_shared) {
  // The C++ compiler does as well for a constant.
  if ((dividend.type != i32 && dividend.type != u32) || divisor.is_immediate()) return std::nullopt;
  return divide_integers(emitter, fn, dividend, divisor, place_shared);
}

}  // namespace tw::cuda
