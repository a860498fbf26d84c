// Bessel functions of integer order. All are computed in f64, from recurrences and series that need no fitted table.
#include <numbers>
#include <utility>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using std::numbers::pi;

/// What the digits of a result take.
struct Effort {
  double far;      ///< From here on the asymptotic series serves.
  int far_terms;   ///< Of that series.
  int near_terms;  ///< Of the power series, and half the order at which the recurrence starts.
};

Effort effort_for(DType result) { return result == f64 ? Effort{25, 20, 40} : Effort{12, 12, 22}; }

/// Hankel's coefficient of x^-k.
double asymptotic_coefficient(int order, int k) {
  double product = 1;
  for (int i = 1; i <= k; ++i) product *= (4.0 * order * order - (2.0 * i - 1) * (2.0 * i - 1)) / (8.0 * i);
  return product;
}

/// J and Y of one order.
struct Waves {
  Num first_kind;
  Num second_kind;
};

Waves far_waves(int order, Num x, const Effort& effort) {
  const Num inverse = divide_exactly(x.like(1), x);
  const Num step = -(inverse * inverse);
  Num even = x.like(0);
  Num odd = even;
  for (int k = effort.far_terms - 2; k >= 0; k -= 2) {
    even = even * step + asymptotic_coefficient(order, k);
    odd = odd * step + asymptotic_coefficient(order, k + 1);
  }
  odd = odd * inverse;
  // The phase is x - pi / 4 or x - 3 pi / 4. Subtracting would lose the digits of a large x.
  const Num sum = apply(Fn::Sin, x) + apply(Fn::Cos, x);
  const Num difference = apply(Fn::Sin, x) - apply(Fn::Cos, x);
  const Num cosine = order == 0 ? sum : difference;
  const Num sine = order == 0 ? difference : -sum;
  const Num size = apply(Fn::Sqrt, inverse * (1 / pi));
  const Num is_end = x == kInfinity;
  return {select(is_end, 0, size * (even * cosine - odd * sine)),
          select(is_end, 0, size * (even * sine + odd * cosine))};
}

/// Miller's recurrence, down from a high order, on g(k) = J(k) / (x / 2)^k, which neither divides nor overflows. It is
/// scaled by J0 + 2 J2 + 2 J4 + ... = 1. Neumann's series give Y from the same terms.
Waves near_waves(int order, Num x, const Effort& effort) {
  const Num half = 0.5 * x;
  const Num square = half * half;
  Num above = x.like(0);
  Num term = x.like(1);
  Num total = above;
  Num series = above;
  for (int k = 2 * effort.near_terms; k > 0; --k) {
    const int m = k / 2;
    const double sign = m % 2 == 0 ? 1 : -1;
    if (k % 2 == 0) total = (total + term) * square;
    if (k % 2 == order && m > 0) series = (series + term * (order == 0 ? sign / m : sign * k / (m * (m + 1)))) * square;
    above = std::exchange(term, k * term - square * above);
  }
  const Num scale = divide_exactly(x.like(1), term + 2 * total);
  const Num j0 = term * scale;
  const Num logarithm = apply(Fn::LogExact, x) + (std::numbers::egamma - std::numbers::ln2);
  if (order == 0) return {j0, (2 / pi) * (logarithm * j0 - 2 * series * scale)};
  const Num j1 = half * above * scale;
  const Num y1 = (2 / pi) * ((logarithm - 1) * j1 - divide_exactly(j0, x) - half * series * scale);
  return {j1, select(x == 0, -kInfinity, y1)};
}

/// `order` is 0 or 1, and `x` is an f64 without a sign.
Waves waves(int order, Num x, const Effort& effort) {
  const Num is_far = x >= effort.far;
  const Waves far = far_waves(order, x, effort);
  const Waves near = near_waves(order, x, effort);
  return {select(is_far, far.first_kind, near.first_kind), select(is_far, far.second_kind, near.second_kind)};
}

Num with_parity(Num of_size, Num is_odd, Num x) { return select(is_odd & (x.bitcast(i64) < 0), -of_size, of_size); }

template <int kOrder>
Num first_kind(Num given) {
  const Num x = given.to(f64);
  const Num value = waves(kOrder, abs(x), effort_for(given.dtype())).first_kind;
  return with_parity(value, x.like(kOrder) == 1, x).to(given.dtype());
}

template <int kOrder>
Num second_kind(Num given) {
  const Num x = given.to(f64);
  return select(x < 0, kNan, waves(kOrder, abs(x), effort_for(given.dtype())).second_kind).to(given.dtype());
}

/// I, the modified function of the first kind.
template <int kOrder>
Num modified(Num given) {
  const Effort effort = effort_for(given.dtype());
  const Num x = abs(given.to(f64));
  const Num square = 0.25 * x * x;
  Num near = x.like(1);
  for (int k = effort.near_terms; k > 0; --k) near = 1 + near * square * (1.0 / (k * (k + kOrder)));
  if (kOrder == 1) near = near * (0.5 * x);

  const Num inverse = divide_exactly(x.like(1), x);
  Num series = x.like(0);
  for (int k = effort.far_terms - 1; k >= 0; --k) series = asymptotic_coefficient(kOrder, k) - series * inverse;
  // exp(x) overflows before the result does.
  const Num root = apply(Fn::ExpExact, 0.5 * x);
  const Num far = select(x == kInfinity, x, root * (series * apply(Fn::Sqrt, inverse * (0.5 / pi))) * root);
  return with_parity(select(x >= effort.far, far, near), x.like(kOrder) == 1, given.to(f64)).to(given.dtype());
}

/// f(n) from f(0) and f(1). That is stable for Y, and for J while n is below x.
Num climb(Num n, Num x, Num zeroth, Num first) {
  const auto is_below = [&](const Nums& at) { return (at[0] < n) & (abs(at[2]) < kInfinity); };
  const Nums top = iterate({x.like(1), zeroth, first}, is_below, [&](const Nums& at) {
    const Num climbs = is_below(at);
    return Nums{at[0] + 1, at[2], select(climbs, divide_exactly(2 * at[0], x) * at[2] - at[1], at[2])};
  });
  return select(n == 0, zeroth, top[2]);
}

/// J(n) for an n of at least 2 and at least x, from the ratios J(k) / J(k - 1), which a continued fraction gives.
Num descend(Num n, Num x, Num j0, Num j1) {
  const Num start = n + apply(Fn::Ceil, 20 + apply(Fn::Sqrt, 160 * n));
  const auto is_above = [](const Nums& at) { return at[0] >= 2; };
  const Nums bottom = iterate({start, x.like(0), x.like(1)}, is_above, [&](const Nums& at) {
    const Num ratio = select(is_above(at), divide_exactly(x, 2 * at[0] - x * at[1]), at[1]);
    return Nums{at[0] - 1, ratio, select(is_above(at) & (at[0] <= n), at[2] * ratio, at[2])};
  });
  // Near one of its zeros, J1 has few digits.
  return bottom[2] * select(abs(j1) > abs(j0), j1, j0 * divide_exactly(x, 2 - x * bottom[1]));
}

/// (n, x).
template <bool kIsFirstKind>
ir::Value* build_any_order(const Call& call) {
  const ir::Values both = call.emit.broadcast_together({call.integer(0), call.number(1)});
  const DType result = both[1]->type.dtype == f64 ? f64 : f32;
  const Num order(call.emit, both[0]);
  const Num n = order.to(f64);
  const Num given = Num(call.emit, both[1]).to(f64);
  const Num x = abs(given);
  const Waves zeroth = waves(0, x, effort_for(f64));
  const Waves first = waves(1, x, effort_for(f64));
  if (!kIsFirstKind) {
    return select((n < 0) | (given < 0), kNan, climb(n, x, zeroth.second_kind, first.second_kind)).to(result).value();
  }
  const Num descends = (n >= 2) & (n >= x);
  const Num value = select(descends, descend(select(descends, n, 0), x, zeroth.first_kind, first.first_kind),
                           climb(select(descends, 0, n), x, zeroth.first_kind, first.first_kind));
  return select(n < 0, kNan, with_parity(value, (order & 1) != 0, given)).to(result).value();
}

}  // namespace

void add_bessel_functions(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                formula<first_kind<0>>("j0", Reals),
                                formula<first_kind<1>>("j1", Reals),
                                formula<second_kind<0>>("y0", Reals),
                                formula<second_kind<1>>("y1", Reals),
                                formula<modified<0>>("cyl_bessel_i0", Reals),
                                formula<modified<1>>("cyl_bessel_i1", Reals),
                                {"jn", Raw, 2, 2, build_any_order<true>},
                                {"yn", Raw, 2, 2, build_any_order<false>},
                            });
}

}  // namespace tw::front
