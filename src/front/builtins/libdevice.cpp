// What CUDA's libdevice has beyond C's math library.
#include <numbers>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using ir::Value;
using std::numbers::pi;

Num as_unsigned(Num x) { return x.to(size_of(x.dtype()) == 8 ? u64 : u32); }

Num reverse_bits(Num x) {
  Num bits = as_unsigned(x);
  for (int width = 1; width < bits_of(bits.dtype()); width *= 2) {
    const Num lower = bits.with_bits(~Bits{0} / ((Bits{1} << width) + 1));
    bits = ((bits & lower) << width) | ((bits >> width) & lower);
  }
  return bits.to(x.dtype());
}

Num find_first_set(Num x) {
  const Num bits = as_unsigned(x);
  return (bits_of(bits.dtype()) - apply(Fn::Clz, bits & -bits)).to(i32);
}

/// Each of the selector's four low nibbles picks one of the eight bytes of `high` and `low`.
Num permute_bytes(Num low, Num high, Num selector) {
  const Num bytes = low.to(u32).to(u64) | (high.to(u64) << 32);
  Num result = bytes.like(0);
  for (int i = 0; i < 4; ++i) {
    const Num source = (selector.to(u64) >> (4 * i)) & 7;
    result = result | (((bytes >> (source * 8)) & 0xFF) << (8 * i));
  }
  return result.to(u32).to(low.dtype());
}

Num low_24_bits(Num x) {
  const int spare = std::max(0, bits_of(x.dtype()) - 24);
  return (x << spare) >> spare;
}

Num multiply_24(Num a, Num b) { return low_24_bits(a) * low_24_bits(b); }
Num sum_of_distance(Num a, Num b, Num sum) { return apply(Fn::Max, a, b) - apply(Fn::Min, a, b) + sum; }
Num mean_down(Num a, Num b) { return (a & b) + ((a ^ b) >> 1); }
Num mean_up(Num a, Num b) { return (a | b) - ((a ^ b) >> 1); }

Num saturate(Num x) { return apply(Fn::Min, apply(Fn::Max, x, x.like(0)), x.like(1)); }
Num is_finite(Num x) { return abs(x) < kInfinity; }
Num fast_exp10(Num x) { return apply(Fn::Exp, x * std::numbers::ln10); }
Num fast_log10(Num x) { return apply(Fn::Log2, x) * (std::numbers::ln2 / std::numbers::ln10); }
Num fast_pow(Num x, Num y) { return apply(Fn::Exp2, y * apply(Fn::Log2, x)); }
Num rsqrt_by_f64(Num x) { return divide_exactly(x.to(f64).like(1), apply(Fn::Sqrt, x.to(f64))).to(x.dtype()); }

/// What is left of `x` after whole turns, from -1 to 1. It is exact.
Num half_turns(Num x) { return x - 2 * apply(Fn::Rint, 0.5 * x); }

Num sinpi(Num x) {
  const Num turned = half_turns(x);
  const Num size = apply(Fn::Sin, pi * apply(Fn::MinNan, abs(turned), 1 - abs(turned)));
  return apply(Fn::Copysign, size, select(size == 0, x, turned));
}

Num cospi(Num x) { return apply(Fn::Sin, pi * (0.5 - abs(half_turns(x)))); }

Num normcdf(Num x) { return 0.5 * apply(Fn::Erfc, x * (-1 / std::numbers::sqrt2)); }

/// exp(x^2) erfc(x), with what the square loses to rounding put back. From 8 up it is the asymptotic series.
Num erfcx(Num x) {
  const Num square = x * x;
  const Num lost = fused(x, x, -square);
  const Num direct = apply(Fn::ExpExact, square) * apply(Fn::Erfc, x) * (1 + select(square < 1000, lost, 0));
  const Num ratio = divide_exactly(x.like(0.5), square);
  Num series = x.like(1);
  for (int odd = x.dtype() == f64 ? 33 : 11; odd > 0; odd -= 2) series = 1 - odd * ratio * series;
  return select(x >= 8, divide_exactly(std::numbers::inv_sqrtpi * series, x), direct);
}

template <bool kReciprocal>
Value* build_norm(const Call& call) {
  Num norm = call[0];
  for (int i = 1; call.has(i); ++i) norm = apply(Fn::Hypot, norm, call[i]);
  return (kReciprocal ? divide_exactly(norm.like(1), norm) : norm).value();
}

Value* build_bitcast(const Call& call) {
  return call.emit.bitcast(call.emit.cast(call.number(0), call.builtin.from), call.builtin.to);
}

Builtin bitcast(std::string_view name, DType from, DType to) {
  return {name, Takes::Raw, 1, 1, build_bitcast, Fn::Bitcast, from, to};
}

/// The reciprocal of an f64's upper word, in an upper word.
Num reciprocal_of_high_word(Num x) {
  const auto high = [](Num whole) { return ((whole.bitcast(u64) >> 32) << 32).bitcast(f64); };
  return high(divide_exactly(x.to(f64).like(1), high(x.to(f64))));
}

Num low_word(Num x) { return x.to(f64).bitcast(i64).to(i32); }
Num high_word(Num x) { return (x.to(f64).bitcast(i64) >> 32).to(i32); }
Num from_words(Num high, Num low) { return ((high.to(u64) << 32) | low.to(u32).to(u64)).bitcast(f64); }

}  // namespace

void add_libdevice(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                primitive("popc", Integers, Fn::Popcount),
                                primitive("mulhi", Integers, Fn::MulHi),
                                formula<reverse_bits>("brev", Integers),
                                formula<find_first_set>("ffs", Integers),
                                formula<permute_bytes>("byte_perm", Integers),
                                formula<multiply_24>("mul24", Integers),
                                formula<sum_of_distance>("sad", Integers),
                                formula<mean_down>("hadd", Integers),
                                formula<mean_up>("rhadd", Integers),
                                bitcast("int_as_float", i32, f32),
                                bitcast("uint_as_float", u32, f32),
                                bitcast("float_as_int", f32, i32),
                                bitcast("float_as_uint", f32, u32),
                                bitcast("longlong_as_double", i64, f64),
                                bitcast("double_as_longlong", f64, i64),
                                formula<low_word>("double2loint", Reals),
                                formula<high_word>("double2hiint", Reals),
                                formula<from_words>("hiloint2double", Integers),
                                formula<reciprocal_of_high_word>("rcp64h", Reals),
                                formula<saturate>("saturatef", Reals),
                                formula<is_finite>("finitef", Reals),
                                formula<is_finite>("isfinited", Reals),
                                primitive("fast_dividef", Reals, Fn::Div),
                                primitive("fast_expf", Reals, Fn::Exp),
                                primitive("fast_logf", Reals, Fn::Log),
                                primitive("fast_log2f", Reals, Fn::Log2),
                                primitive("fast_sinf", Reals, Fn::Sin),
                                primitive("fast_cosf", Reals, Fn::Cos),
                                primitive("fast_tanf", Reals, Fn::Tan),
                                primitive("fast_tanhf", Reals, Fn::Tanh),
                                formula<fast_exp10>("fast_exp10f", Reals),
                                formula<fast_log10>("fast_log10f", Reals),
                                formula<fast_pow>("fast_powf", Reals),
                                formula<rsqrt_by_f64>("rsqrt_rn", Reals),
                                formula<sinpi>("sinpi", Reals),
                                formula<cospi>("cospi", Reals),
                                formula<normcdf>("normcdf", Reals),
                                formula<erfcx>("erfcx", Reals),
                                {"rhypot", Reals, 2, 2, build_norm<true>},
                                {"norm3d", Reals, 3, 3, build_norm<false>},
                                {"rnorm3d", Reals, 3, 3, build_norm<true>},
                                {"norm4d", Reals, 4, 4, build_norm<false>},
                                {"rnorm4d", Reals, 4, 4, build_norm<true>},
                            });
}

}  // namespace tw::front
