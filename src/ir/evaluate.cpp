#include "ir/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/diagnostics.hpp"

namespace tw::ir {
namespace {

struct Arrays {
  std::size_t count;
  Bits* out;
  const Bits* a;
  const Bits* b;
  const Bits* c;
};

template <class Function>
void for_each_index(const Arrays& arrays, Function element) {
  for (std::size_t i = 0, count = arrays.count; i < count; ++i) arrays.out[i] = element(i);
}

[[noreturn]] void reject(TypedFn fn) {
  internal_error(fmt::format("cannot evaluate {} on {}", info(fn.fn).name, name_of(fn.operand)));
}

/// `read` gives an element as the C++ type whose order it has.
template <class Read>
void compare(TypedFn fn, const Arrays& x, Read read) {
  const auto each = [&](auto test) { for_each_index(x, [&](auto i) { return test(read(x.a[i]), read(x.b[i])); }); };
  switch (fn.fn) {
    case Fn::Eq: return each([](auto a, auto b) { return a == b; });
    case Fn::Ne: return each([](auto a, auto b) { return a != b; });
    case Fn::Lt: return each([](auto a, auto b) { return a < b; });
    case Fn::Le: return each([](auto a, auto b) { return a <= b; });
    case Fn::Gt: return each([](auto a, auto b) { return a > b; });
    case Fn::Ge: return each([](auto a, auto b) { return a >= b; });
    default: reject(fn);
  }
}

/// `Wide` is the 64-bit type of the operands' signedness, and `Product` the 128-bit one.
template <class Wide, class Product>
void evaluate_integer(TypedFn fn, const Arrays& x) {
  const Bits width = fn.operand == boolean ? 1 : bits_of(fn.operand);
  const Bits spare = 64 - width;
  const auto wide = [](Bits bits) { return static_cast<Wide>(bits); };
  const auto wrap = [=](Bits bits) { return static_cast<Bits>(wide(bits << spare) >> spare); };
  const auto unary = [&](auto op) { for_each_index(x, [&](auto i) { return wrap(op(x.a[i])); }); };
  const auto binary = [&](auto op) { for_each_index(x, [&](auto i) { return wrap(op(x.a[i], x.b[i])); }); };
  const auto is_minus_one = [](Bits bits) { return std::is_signed_v<Wide> && bits == ~Bits{0}; };
  const auto sign_of = [=](Bits bits) { return std::is_signed_v<Wide> ? wide(bits) >> 63 : Wide{0}; };
  switch (fn.fn) {
    case Fn::Add: return binary([](Bits a, Bits b) { return a + b; });
    case Fn::Sub: return binary([](Bits a, Bits b) { return a - b; });
    case Fn::Mul: return binary([](Bits a, Bits b) { return a * b; });
    case Fn::Div:
      return binary([=](Bits a, Bits b) -> Bits {
        if (b == 0) return 0;
        return is_minus_one(b) ? -a : wide(a) / wide(b);
      });
    case Fn::Rem: return binary([=](Bits a, Bits b) { return b == 0 || is_minus_one(b) ? 0 : wide(a) % wide(b); });
    case Fn::Neg: return unary([](Bits a) { return -a; });
    case Fn::Abs: return unary([=](Bits a) { return sign_of(a) != 0 ? -a : a; });
    case Fn::Min: return binary([=](Bits a, Bits b) { return std::min(wide(a), wide(b)); });
    case Fn::Max: return binary([=](Bits a, Bits b) { return std::max(wide(a), wide(b)); });
    case Fn::And: return binary([](Bits a, Bits b) { return a & b; });
    case Fn::Or: return binary([](Bits a, Bits b) { return a | b; });
    case Fn::Xor: return binary([](Bits a, Bits b) { return a ^ b; });
    case Fn::Not: return unary([](Bits a) { return ~a; });
    case Fn::Shl: return binary([=](Bits a, Bits b) { return b < width ? a << b : 0; });
    case Fn::Shr: return binary([=](Bits a, Bits b) { return b < width ? wide(a) >> b : sign_of(a); });
    case Fn::MulHi: return binary([=](Bits a, Bits b) { return Product{wide(a)} * wide(b) >> width; });
    case Fn::Popcount: return unary([=](Bits a) { return std::popcount(a << spare); });
    case Fn::Clz: return unary([=](Bits a) { return std::min<Bits>(std::countl_zero(a << spare), width); });
    default: return compare(fn, x, wide);
  }
}

template <class T>
T skip_nan(T a, T b, bool take_b) {
  return take_b || std::isnan(a) ? b : a;
}

template <class T>
T keep_nan(T a, T b, bool take_b) {
  return take_b || std::isnan(b) ? b : a;
}

double log_gamma(double value) {
  // Plain lgamma writes a global.
  int sign = 0;
  return lgamma_r(value, &sign);
}

using UnaryMath = double (*)(double);
using BinaryMath = double (*)(double, double);

UnaryMath unary_math(Fn fn) {
  switch (fn) {
    case Fn::Sqrt: return ::sqrt;
    case Fn::Rsqrt: return [](double value) { return 1 / std::sqrt(value); };
    case Fn::Cbrt: return ::cbrt;
    case Fn::Exp:
    case Fn::ExpExact: return ::exp;
    case Fn::Exp2: return ::exp2;
    case Fn::Expm1: return ::expm1;
    case Fn::Log:
    case Fn::LogExact: return ::log;
    case Fn::Log2: return ::log2;
    case Fn::Log10: return ::log10;
    case Fn::Log1p: return ::log1p;
    case Fn::Sin: return ::sin;
    case Fn::Cos: return ::cos;
    case Fn::Tan: return ::tan;
    case Fn::Asin: return ::asin;
    case Fn::Acos: return ::acos;
    case Fn::Atan: return ::atan;
    case Fn::Sinh: return ::sinh;
    case Fn::Cosh: return ::cosh;
    case Fn::Tanh: return ::tanh;
    case Fn::Asinh: return ::asinh;
    case Fn::Acosh: return ::acosh;
    case Fn::Atanh: return ::atanh;
    case Fn::Erf: return ::erf;
    case Fn::Erfc: return ::erfc;
    case Fn::Tgamma: return ::tgamma;
    case Fn::Lgamma: return log_gamma;
    case Fn::Floor: return ::floor;
    case Fn::Ceil: return ::ceil;
    case Fn::Trunc: return ::trunc;
    case Fn::Round: return ::round;
    case Fn::Rint: return ::rint;
    default: return nullptr;
  }
}

BinaryMath binary_math(Fn fn) {
  switch (fn) {
    case Fn::Rem: return ::fmod;
    case Fn::Pow: return ::pow;
    case Fn::Atan2: return ::atan2;
    case Fn::Hypot: return ::hypot;
    case Fn::Remainder: return ::remainder;
    case Fn::Copysign: return ::copysign;
    default: return nullptr;
  }
}

/// `Raw` is the unsigned integer of the size of `T`. Math functions go through f64, which makes f32 ones all but exact.
template <class T, class Raw>
void evaluate_float(TypedFn fn, const Arrays& x) {
  const auto read = [](Bits bits) { return std::bit_cast<T>(static_cast<Raw>(bits)); };
  const auto each = [&](auto op) {
    for_each_index(x, [&](auto i) { return std::bit_cast<Raw>(static_cast<T>(op(i))); });
  };
  const auto unary = [&](auto op) { each([&](auto i) { return op(read(x.a[i])); }); };
  const auto binary = [&](auto op) { each([&](auto i) { return op(read(x.a[i]), read(x.b[i])); }); };
  switch (fn.fn) {
    case Fn::Add: return binary([](T a, T b) { return a + b; });
    case Fn::Sub: return binary([](T a, T b) { return a - b; });
    case Fn::Mul: return binary([](T a, T b) { return a * b; });
    case Fn::Div:
    case Fn::DivExact: return binary([](T a, T b) { return a / b; });
    case Fn::Neg: return unary([](T a) { return -a; });
    case Fn::Abs: return unary([](T a) { return std::fabs(a); });
    case Fn::Min: return binary([](T a, T b) { return skip_nan(a, b, b < a); });
    case Fn::Max: return binary([](T a, T b) { return skip_nan(a, b, b > a); });
    case Fn::MinNan: return binary([](T a, T b) { return keep_nan(a, b, b < a); });
    case Fn::MaxNan: return binary([](T a, T b) { return keep_nan(a, b, b > a); });
    case Fn::Fma: return each([&](auto i) { return std::fma(read(x.a[i]), read(x.b[i]), read(x.c[i])); });
    default: break;
  }
  if (const UnaryMath math = unary_math(fn.fn)) return unary(math);
  if (const BinaryMath math = binary_math(fn.fn)) return binary(math);
  compare(fn, x, read);
}

void cast(DType from, DType to, const Arrays& x) {
  if (is_float(from) || (from == u64 && is_float(to) && to != f32)) {
    for_each_index(x, [&](auto i) { return from_double(to, to_double(from, x.a[i])); });
  } else if (from == u64 && to == f32) {
    for_each_index(x, [&](auto i) { return std::bit_cast<std::uint32_t>(static_cast<float>(x.a[i])); });
  } else if (is_integer(to)) {
    for_each_index(x, [&](auto i) { return canonical(to, x.a[i]); });
  } else {
    for_each_index(x, [&](auto i) { return from_integer(to, static_cast<std::int64_t>(x.a[i])); });
  }
}

void evaluate_narrow_float(TypedFn fn, const Arrays& x) {
  constexpr std::size_t kChunk = 64;
  Bits wide[3][kChunk];
  const Bits* const operands[3] = {x.a, x.b, x.c};
  for (std::size_t first = 0; first < x.count; first += kChunk) {
    const std::size_t count = std::min(kChunk, x.count - first);
    for (int i = 0; i < info(fn.fn).operands; ++i) cast(fn.operand, f32, {count, wide[i], operands[i] + first});
    Bits* const out = x.out + first;
    evaluate_float<float, std::uint32_t>(fn, {count, out, wide[0], wide[1], wide[2]});
    if (info(fn.fn).domain != Domain::Compare) cast(f32, fn.operand, {count, out, out});
  }
}

}  // namespace

void evaluate(TypedFn fn, std::size_t count, Bits* out, const Bits* a, const Bits* b, const Bits* c) {
  const Arrays x{count, out, a, b, c};
  if (fn.fn == Fn::Select) return for_each_index(x, [&](auto i) { return a[i] != 0 ? b[i] : c[i]; });
  if (fn.fn == Fn::Bitcast) return for_each_index(x, [&](auto i) { return canonical(fn.result, a[i]); });
  if (fn.fn == Fn::Cast) return cast(fn.operand, fn.result, x);
  if (fn.operand == f32) return evaluate_float<float, std::uint32_t>(fn, x);
  if (fn.operand == f64) return evaluate_float<double, std::uint64_t>(fn, x);
  if (is_float(fn.operand)) return evaluate_narrow_float(fn, x);
  if (is_signed(fn.operand)) return evaluate_integer<std::int64_t, __int128_t>(fn, x);
  evaluate_integer<std::uint64_t, __uint128_t>(fn, x);
}

}  // namespace tw::ir
