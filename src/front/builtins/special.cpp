// Activations and special functions. No intermediate overflows unless the result does.
#include <limits>
#include <numbers>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using std::numbers::pi;

Num exp(Num x) { return apply(Fn::Exp, x); }
Num log(Num x) { return apply(Fn::LogExact, x); }

/// `x` times a factor that vanishes at -infinity, where the product's limit is zero rather than NaN.
Num gated(Num x, Num factor) {
  const double lowest = x.dtype() == f64 ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
  return apply(Fn::Max, x, x.like(lowest)) * factor;
}

Num sigmoid(Num x) {
  const Num small = exp(-abs(x));
  return select(x < 0, small, 1) / (1 + small);
}

Num softplus(Num x) { return apply(Fn::Max, x, x.like(0)) + apply(Fn::Log1p, exp(-abs(x))); }
Num log_sigmoid(Num x) { return -softplus(-x); }
Num silu(Num x) { return gated(x, sigmoid(x)); }
Num softsign(Num x) {
  return select(abs(x) == kInfinity, apply(Fn::Copysign, x.like(1), x), divide_exactly(x, 1 + abs(x)));
}

/// tanh(log(1 + e)) is n / (n + 2) with n = e (e + 2). Well below the cap on x, that is 1 even in f64.
Num mish(Num x) {
  const Num e = exp(apply(Fn::MinNan, x, x.like(30)));
  const Num n = e * (e + 2);
  return gated(x, n / (n + 2));
}

/// x times the normal distribution function, taken from its lower tail, where 1 + erf would cancel. In f32 the tail is
/// one polynomial and one exp2, with no branch, since gelu sits in epilogues and in kernels bound by memory.
Num gelu(Num x) {
  if (x.dtype() == f64) return gated(x, 0.5 * apply(Fn::Erfc, x * (-1 / std::numbers::sqrt2)));
  // A minimax fit of log2(Phi(-t)) from 0 to where Phi underflows, with the error weighted by 1 / (1 + t^4 / 4).
  constexpr double kUnderflow = 14.5;
  static constexpr double kLogTail[] = {-1.38150151e-11,
                                        1.04538e-09,
                                        -3.4125204e-08,
                                        6.2787143e-07,
                                        -7.09578489e-06,
                                        4.92162362e-05,
                                        -0.000174628629,
                                        -0.000235120853,
                                        0.00724965986,
                                        -0.0526525639,
                                        -0.459151089,
                                        -1.15111196,
                                        -1};
  const Num t = apply(Fn::MinNan, abs(x), x.like(kUnderflow));
  return apply(Fn::Max, x, x.like(0)) - t * apply(Fn::Exp2, polynomial(t, kLogTail));
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u).
Num gelu_tanh(Num x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return gated(x, sigmoid(x * (kScale + (kScale * 0.044715) * (x * x))));
}

Num logaddexp(Num a, Num b) {
  const Num distance = select(a == b, 0, abs(a - b));
  return apply(Fn::Max, a, b) + apply(Fn::Log1p, apply(Fn::ExpExact, -distance));
}

ir::Value* build_smooth_l1(const Call& call) {
  const Num x = call[0];
  const Num sigma = call.has(1) ? call[1] : x.like(1);
  const Num knee = divide_exactly(x.like(1), sigma * sigma);
  const Num scaled = x * sigma;
  return select(abs(x) > knee, abs(x) - 0.5 * knee, 0.5 * scaled * scaled).value();
}

/// The y from 0 up whose erf is `size` and whose erfc is `rest`; the smaller of the two is exact. It starts from
/// Winitzki's closed form, which is within 0.4%, and lets Halley's method triple the digits at each step.
Num invert_erf(Num size, Num rest, int steps) {
  constexpr double kShape = 0.147;
  constexpr double kHalfSqrtPi = 0.5 / std::numbers::inv_sqrtpi;
  const Num logarithm = log(rest * (1 + size));
  const Num middle = 2 / (pi * kShape) + 0.5 * logarithm;
  const Num estimate = apply(Fn::Sqrt, apply(Fn::Sqrt, middle * middle - logarithm * (1 / kShape)) - middle);
  // The closed form cancels near zero, where the series does better.
  Num y = select(size < 0.25, kHalfSqrtPi * size * (1 + (pi / 12) * (size * size)), estimate);
  for (int step = 0; step < steps; ++step) {
    const Num excess = select(size < 0.5, apply(Fn::Erf, y) - size, rest - apply(Fn::Erfc, y));
    const Num root_of_slope = exp(0.5 * y * y);
    const Num newton = excess * root_of_slope * root_of_slope * kHalfSqrtPi;
    y = y - newton / (1 + y * newton);
  }
  return select(rest == 0, kInfinity, y);
}

Num erfinv(Num x) { return apply(Fn::Copysign, invert_erf(abs(x), 1 - abs(x), x.dtype() == f64 ? 3 : 2), x); }

/// Its tail reaches further than that of erfinv, to where the first estimate takes one step more.
Num erfcinv(Num x) {
  const bool is_double = x.dtype() == f64;
  const Num usual = invert_erf(abs(1 - x), select(x > 1, 2 - x, x), is_double ? 4 : 3);
  // A subnormal erfc has too few digits to steer by, so there the logarithm of its asymptotic series is solved.
  static constexpr double kSeries[] = {105, -15, 3, -1, 1};
  Num far = apply(Fn::Sqrt, -log(x));
  for (int step = 0; step < (is_double ? 5 : 3); ++step) {
    far = apply(Fn::Sqrt, log(polynomial(0.5 / (far * far), kSeries) * std::numbers::inv_sqrtpi / far) - log(x));
  }
  const double least_normal = is_double ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min();
  return select((x > 0) & (x < least_normal), far, apply(Fn::Copysign, usual, 1 - x));
}

Num normcdfinv(Num x) { return -std::numbers::sqrt2 * erfcinv(2 * x); }

/// Reflects to a positive argument, climbs by psi(x) = psi(x + 1) - 1 / x, and ends with the asymptotic series.
Num digamma(Num x) {
  // B(2n) / 2n, for n from 7 down to 1.
  static constexpr double kSeries[] = {1.0 / 12,  -691.0 / 32760, 1.0 / 132, -1.0 / 240,
                                       1.0 / 252, -1.0 / 120,     1.0 / 12};
  const int climb = x.dtype() == f64 ? 10 : 4;
  const Num one = x.like(1);
  const Num start = select(x < 0, 1 - x, x);
  const Num top = start + climb;
  const Num inverse = divide_exactly(one, top);
  const Num inverse_square = inverse * inverse;
  Num below = 0.5 * inverse + inverse_square * polynomial(inverse_square, kSeries);
  for (int step = climb - 1; step > 0; --step) below = below + divide_exactly(one, start + step);
  const Num positive = log(top) - (below + divide_exactly(one, start));

  const Num fraction = x - apply(Fn::Rint, x);
  const Num reflected = positive - divide_exactly(x.like(pi), apply(Fn::Tan, pi * fraction));
  return select(x < 0, select(fraction == 0, kNan, reflected), positive);
}

}  // namespace

void add_special_functions(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                formula<sigmoid>("sigmoid", Reals),
                                formula<log_sigmoid>("log_sigmoid", Reals),
                                formula<softplus>("softplus", Reals),
                                formula<softplus>("softrelu", Reals),
                                formula<softsign>("softsign", Reals),
                                formula<silu>("silu", Reals),
                                formula<mish>("mish", Reals),
                                formula<gelu>("gelu", Reals),
                                formula<gelu>("gelu_erf", Reals),
                                formula<gelu_tanh>("gelu_tanh", Reals),
                                formula<logaddexp>("logaddexp", Reals),
                                formula<erfinv>("erfinv", Reals),
                                formula<erfcinv>("erfcinv", Reals),
                                formula<normcdfinv>("normcdfinv", Reals),
                                formula<digamma>("digamma", Reals),
                                {"smooth_l1", Reals, 1, 2, build_smooth_l1},
                            });
}

}  // namespace tw::front
