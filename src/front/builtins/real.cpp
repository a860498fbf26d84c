// C's math library, and the functions that take a float apart.
#include <cmath>
#include <limits>
#include <numbers>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;

struct Format {
  DType word;  ///< The signed integer of the same size.
  int fraction_bits;
  int bias;
};

Format format_of(Num x) { return x.dtype() == f64 ? Format{i64, 52, 1023} : Format{i32, 23, 127}; }

Num reciprocal(Num x) { return divide_exactly(x.like(1), x); }
Num rcbrt(Num x) { return reciprocal(apply(Fn::Cbrt, x)); }
Num degrees(Num x) { return x * (180 / std::numbers::pi); }
Num radians(Num x) { return x * (std::numbers::pi / 180); }
Num exp10(Num x) { return apply(Fn::Pow, x.like(10), x); }
Num fdim(Num a, Num b) { return select(a <= b, 0, a - b); }

template <Fn kRounding>
Num to_long(Num x) {
  return apply(kRounding, x).to(i64);
}

Num clamp(Num x, int low, int high) { return apply(Fn::Min, apply(Fn::Max, x, x.like(low)), x.like(high)); }

/// 2^n for an i32 n within the normal range of the type of `x`.
Num power_of_two(Num n, Num x) {
  const Format format = format_of(x);
  return ((n + format.bias).to(format.word) << format.fraction_bits).bitcast(x.dtype());
}

/// Two steps bring the exponent within one normal factor's reach. A step down stops short of the subnormals unless the
/// result is zero anyway, so only the last product rounds.
Num scale(Num x, Num exponent) {
  const Format format = format_of(x);
  const int lowest = 1 - format.bias;
  for (int step = 0; step < 2; ++step) {
    const Num down = select(exponent < lowest, lowest + format.fraction_bits + 1, exponent.like(0));
    const Num part = select(exponent > format.bias, format.bias, down);
    x = x * power_of_two(part, x);
    exponent = exponent - part;
  }
  return x * power_of_two(clamp(exponent, lowest, format.bias), x);
}

ir::Value* build_ldexp(const Call& call) {
  constexpr int kBeyondAnyRange = 10'000;
  const DType type = call.number(0)->type.dtype == f64 ? f64 : f32;
  const ir::Values both =
      call.emit.broadcast_together({call[0].to(type).value(), call.emit.cast(call.number(1), type)});
  const Num x(call.emit, both[0]);
  const Num exponent(call.emit, both[1]);
  const Num whole = clamp(exponent, -kBeyondAnyRange, kBeyondAnyRange).to(i32);
  if (!is_float(call[1].dtype())) return scale(x, whole).value();
  // An exponent that is a float may have a fraction, or be NaN.
  const Num fraction = select(abs(exponent) > kBeyondAnyRange, 0, exponent - whole.to(type));
  return (scale(x, whole) * apply(Fn::Pow, x.like(2), fraction)).value();
}

Num smallest_normal(Num x) { return x.like(std::ldexp(1.0, 1 - format_of(x).bias)); }
Num is_finite(Num x) { return abs(x) < std::numeric_limits<double>::infinity(); }
Num is_normal(Num x) { return is_finite(x) & (abs(x) >= smallest_normal(x)); }

/// The binary exponent of a finite nonzero number, as an i32.
Num exponent_of(Num x) {
  constexpr int kLift = 64;
  const Format format = format_of(x);
  const Num is_subnormal = abs(x) < smallest_normal(x);
  const Num normal = abs(select(is_subnormal, x * std::ldexp(1.0, kLift), x));
  const Num field = (normal.bitcast(format.word) >> format.fraction_bits).to(i32);
  return field - select(is_subnormal, format.bias + kLift, field.like(format.bias));
}

Num logb(Num x) {
  const Num ordinary = select(is_finite(x), exponent_of(x).to(x.dtype()), abs(x));
  return select(x == 0, -std::numeric_limits<double>::infinity(), ordinary);
}

Num ilogb(Num x) { return select(x != x, INT32_MIN, logb(x).to(i32)); }

Num nextafter(Num from, Num to) {
  const Num bits = from.bitcast(format_of(from).word);
  const Num grows = (from < to) ^ (from < 0);
  const Num neighbour = select(grows, bits + 1, bits - 1).bitcast(from.dtype());
  const Num moved = select(from == 0, apply(Fn::Copysign, from.with_bits(1), to), neighbour);
  return select((from < to) | (from > to), moved, select(from != from, from, to));
}

}  // namespace

void add_real_functions(Table& table) {
  using enum Takes;
  for (int i = static_cast<int>(Fn::Fma); i <= static_cast<int>(Fn::Copysign); ++i) {
    table.push_back(primitive(ir::kFnTable[i].name, Reals, static_cast<Fn>(i)));
  }
  table.insert(table.end(), {
                                primitive("arcsin", Reals, Fn::Asin),
                                primitive("arccos", Reals, Fn::Acos),
                                primitive("arctan", Reals, Fn::Atan),
                                primitive("arctan2", Reals, Fn::Atan2),
                                primitive("arcsinh", Reals, Fn::Asinh),
                                primitive("arccosh", Reals, Fn::Acosh),
                                primitive("arctanh", Reals, Fn::Atanh),
                                primitive("gamma", Reals, Fn::Tgamma),
                                primitive("gammaln", Reals, Fn::Lgamma),
                                formula<reciprocal>("reciprocal", Reals),
                                formula<rcbrt>("rcbrt", Reals),
                                formula<degrees>("degrees", Reals),
                                formula<radians>("radians", Reals),
                                formula<exp10>("exp10", Reals),
                                formula<fdim>("fdim", Reals),
                                formula<to_long<Fn::Rint>>("lrint", Reals),
                                formula<to_long<Fn::Rint>>("llrint", Reals),
                                formula<to_long<Fn::Round>>("lround", Reals),
                                formula<to_long<Fn::Round>>("llround", Reals),
                                formula<is_normal>("isnormal", Reals),
                                formula<logb>("logb", Reals),
                                formula<ilogb>("ilogb", Reals),
                                formula<nextafter>("nextafter", Reals),
                                {"ldexp", Raw, 2, 2, build_ldexp},
                                {"scalbn", Raw, 2, 2, build_ldexp},
                            });
}

}  // namespace tw::front
