// The built-ins that keep their arguments' type, and so are exact on integers of any size.

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;

bool is_real(Num x) { return is_float(x.dtype()); }
Num never(Num x) { return x.to(boolean).like(0); }

Num identity(Num x) { return x; }
Num square(Num x) { return x * x; }
Num minimum(Num a, Num b) { return apply(is_real(a) ? Fn::MinNan : Fn::Min, a, b); }
Num maximum(Num a, Num b) { return apply(is_real(a) ? Fn::MaxNan : Fn::Max, a, b); }
Num clip(Num x, Num low, Num high) { return minimum(maximum(x, low), high); }
Num relu(Num x) { return maximum(x, x.like(0)); }
Num sign(Num x) { return select(x > 0, 1, select(x < 0, -1, x)); }

template <Fn kRounding>
Num rounded(Num x) {
  return is_real(x) ? apply(kRounding, x) : x;
}

Num is_nan(Num x) { return x != x; }
Num is_inf(Num x) { return is_real(x) ? abs(x) == kInfinity : never(x); }
Num is_positive_inf(Num x) { return is_real(x) ? x == kInfinity : never(x); }
Num is_negative_inf(Num x) { return is_real(x) ? x == -kInfinity : never(x); }
Num is_finite(Num x) { return is_real(x) ? abs(x) < kInfinity : !never(x); }
Num sign_bit(Num x) { return (is_real(x) ? x.bitcast(x.dtype() == f64 ? i64 : i32) : x) < 0; }

/// Whether the truncated quotient that left `remainder` is above the floored one.
Num rounded_up(Num remainder, Num divisor) { return (remainder != 0) & ((remainder < 0) ^ (divisor < 0)); }

/// Takes the divisor's sign.
Num mod(Num a, Num b) {
  const Num remainder = a % b;
  const Num result = select(rounded_up(remainder, b), remainder + b, remainder);
  return is_real(a) ? select(b == 0, 0, apply(Fn::Copysign, result, b)) : result;
}

Num floor_divide(Num a, Num b) {
  const Num remainder = a % b;
  const Num excess = rounded_up(remainder, b).to(a.dtype());
  if (!is_real(a)) return a / b - excess;
  // Flooring a / b would be one too high where the division rounds up to a whole number, as 1 / 0.1 does.
  const Num quotient = divide_exactly(a, b);
  const Num whole = apply(Fn::Rint, divide_exactly(a - remainder, b)) - excess;
  return select(is_finite(quotient), apply(Fn::Copysign, whole, quotient), quotient);
}

/// A negative power of an integer truncates, as division does.
Num power(Num base, Num exponent) {
  if (is_real(base)) return apply(Fn::Pow, base, exponent);
  const Num is_negative = exponent < 0;
  const auto unfinished = [](const Nums& state) { return state[2] != 0; };
  const auto step = [](const Nums& state) {
    return Nums{select((state[2] & 1) != 0, state[0] * state[1], state[0]), square(state[1]), state[2] >> 1};
  };
  const Num product = iterate({base.like(1), base, select(is_negative, exponent & 1, exponent)}, unfinished, step)[0];
  return select(is_negative & (abs(base) != 1), 0, product);
}

Num magnitude(Num x) { return abs(x).to(unsigned_of_size(size_of(x.dtype()))); }

Num gcd(Num a, Num b) {
  const auto unfinished = [](const Nums& pair) { return pair[1] != 0; };
  const auto step = [](const Nums& pair) { return Nums{select(pair[1] != 0, pair[1], pair[0]), pair[0] % pair[1]}; };
  return iterate({magnitude(a), magnitude(b)}, unfinished, step)[0].to(a.dtype());
}

Num lcm(Num a, Num b) {
  const Num first = magnitude(a);
  return (first / gcd(a, b).to(first.dtype()) * magnitude(b)).to(a.dtype());
}

/// For the forms that have their operands the other way round.
template <Num (*kFormula)(Num, Num)>
Num reversed(Num a, Num b) {
  return kFormula(b, a);
}

template <Fn kFn>
Num binary(Num a, Num b) {
  return apply(kFn, a, b);
}

ir::Value* build_shift(const Call& call) {
  const DType type = call.integer(0)->type.dtype;
  ir::Value* value = call.emit.cast(call.arguments[0], call.dialect.common_type(type, type));
  return shift(call.emit, call.builtin.fn, value, call.integer(1));
}

ir::Value* build_select(const Call& call) {
  const auto [a, b] = call.of_one_type(1, 2);
  return call.emit.elementwise(Fn::Select, {call.emit.truth(call.arguments[0]), a, b});
}

}  // namespace

ir::Value* shift(Emitter& emit, Fn fn, ir::Value* value, ir::Value* count) {
  const DType type = value->type.dtype;
  if (size_of(count->type.dtype) > size_of(type)) {
    // Narrowing must not turn a count that is too large into a small one.
    const Num wide = Num(emit, count).to(unsigned_of_size(size_of(count->type.dtype)));
    count = minimum(wide, wide.like(bits_of(type))).value();
  }
  return emit.elementwise(fn, {value, emit.cast(count, type)});
}

void add_arithmetic(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                primitive("add", Numbers, Fn::Add),
                                primitive("sub", Numbers, Fn::Sub),
                                primitive("mul", Numbers, Fn::Mul),
                                primitive("div", Numbers, Fn::Div),
                                primitive("fmod", Numbers, Fn::Rem),
                                primitive("negation", Numbers, Fn::Neg),
                                primitive("abs", Numbers, Fn::Abs),
                                primitive("fabs", Numbers, Fn::Abs),
                                primitive("labs", Integers, Fn::Abs),
                                primitive("llabs", Integers, Fn::Abs),
                                primitive("fmin", Numbers, Fn::Min),
                                primitive("fmax", Numbers, Fn::Max),
                                formula<minimum>("min", Numbers),
                                formula<maximum>("max", Numbers),
                                formula<identity>("identity", Numbers),
                                formula<square>("square", Numbers),
                                formula<sign>("sign", Numbers),
                                formula<clip>("clip", Numbers),
                                formula<relu>("relu", Numbers),
                                formula<mod>("mod", Numbers),
                                formula<floor_divide>("floor_divide", Numbers),
                                formula<power>("power", Numbers),
                                formula<reversed<binary<Fn::Sub>>>("rsub", Numbers),
                                formula<reversed<binary<Fn::Div>>>("rdiv", Numbers),
                                formula<reversed<power>>("rpow", Numbers),
                                formula<reversed<mod>>("rmod", Numbers),
                                formula<rounded<Fn::Floor>>("floor", Numbers),
                                formula<rounded<Fn::Ceil>>("ceil", Numbers),
                                formula<rounded<Fn::Trunc>>("trunc", Numbers),
                                formula<rounded<Fn::Trunc>>("fix", Numbers),
                                formula<rounded<Fn::Round>>("round", Numbers),
                                formula<rounded<Fn::Rint>>("rint", Numbers),
                                formula<rounded<Fn::Rint>>("nearbyint", Numbers),
                                formula<is_nan>("isnan", Numbers),
                                formula<is_inf>("isinf", Numbers),
                                formula<is_positive_inf>("isposinf", Numbers),
                                formula<is_negative_inf>("isneginf", Numbers),
                                formula<is_finite>("isfinite", Numbers),
                                formula<sign_bit>("signbit", Numbers),
                                primitive("equal", Numbers, Fn::Eq),
                                primitive("not_equal", Numbers, Fn::Ne),
                                primitive("less", Numbers, Fn::Lt),
                                primitive("less_equal", Numbers, Fn::Le),
                                primitive("greater", Numbers, Fn::Gt),
                                primitive("greater_equal", Numbers, Fn::Ge),
                                primitive("logical_not", Truths, Fn::Not),
                                primitive("logical_and", Truths, Fn::And),
                                primitive("logical_or", Truths, Fn::Or),
                                primitive("logical_xor", Truths, Fn::Xor),
                                primitive("bitwise_not", Integers, Fn::Not),
                                primitive("bitwise_and", Integers, Fn::And),
                                primitive("bitwise_or", Integers, Fn::Or),
                                primitive("bitwise_xor", Integers, Fn::Xor),
                                primitive("mul_hi", Integers, Fn::MulHi),
                                primitive("popcount", Integers, Fn::Popcount),
                                primitive("clz", Integers, Fn::Clz),
                                formula<gcd>("gcd", Integers),
                                formula<lcm>("lcm", Integers),
                                {"left_shift", Raw, 2, 2, build_shift, Fn::Shl},
                                {"right_shift", Raw, 2, 2, build_shift, Fn::Shr},
                                {"select", Raw, 3, 3, build_select},
                                {"where", Raw, 3, 3, build_select},
                            });
}

}  // namespace tw::front
