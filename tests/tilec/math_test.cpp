// Each real function against long double, within the bounds of docs/tile-c.md.
#include <cmath>
#include <numbers>
#include <random>

#include "tilec/harness.hpp"

namespace tw::test {
namespace {

using Real = long double;
constexpr Real kPi = std::numbers::pi_v<Real>;

Real sigmoid(Real x) { return 1 / (1 + std::exp(-x)); }
Real softplus(Real x) { return x > 100 ? x : std::log1p(std::exp(x)); }
Real gated(Real x, Real factor) { return factor == 0 ? 0 : x * factor; }
Real gelu(Real x) { return gated(x, std::erfc(-x / std::sqrt(2.L)) / 2); }

Real logaddexp(Real a, Real b) {
  if (std::isinf(a) || std::isinf(b)) return std::isnan(a) || std::isnan(b) ? NAN : std::max(a, b);
  return std::max(a, b) + softplus(-std::abs(a - b));
}

Real erfinv(Real x) {
  const Real size = std::abs(x);
  if (!(size < 1)) return size == 1 ? x * INFINITY : NAN;
  Real low = 0;
  Real high = 10 * size;
  for (int step = 0; step < 80; ++step) {
    const Real middle = (low + high) / 2;
    ((size < 0.5 ? std::erf(middle) < size : std::erfc(middle) > 1 - size) ? low : high) = middle;
  }
  return std::copysign(low, x);
}

Real erfcinv(Real x) {
  if (!(x < 0.5 && x > 0)) return x < 0 ? NAN : erfinv(1 - x);
  Real low = 0;
  Real high = 30;
  for (int step = 0; step < 80; ++step) (std::erfc((low + high) / 2) > x ? low : high) = (low + high) / 2;
  return low;
}

Real erfcx(Real x) {
  if (!(x > 20)) return std::exp(x * x) * std::erfc(x);
  Real fraction = x;
  for (int term = 40; term > 0; --term) fraction = x + term / (2 * fraction);
  return 1 / (fraction * std::sqrt(kPi));
}

Real sinpi(Real x) {
  const Real whole = std::rint(x);
  return std::sin(kPi * (x - whole)) * (std::fmod(whole, 2) == 0 ? 1 : -1);
}

Real cospi(Real x) { return sinpi(0.5L - std::abs(std::remainder(x, 2))); }

Real digamma(Real x) {
  if (x < 0) return x == std::rint(x) ? NAN : digamma(1 - x) - kPi / std::tan(kPi * (x - std::rint(x)));
  Real sum = 0;
  for (; x < 1000; x += 1) sum -= 1 / x;
  return sum + std::log(x) - 1 / (2 * x) - 1 / (12 * x * x) + 1 / (120 * x * x * x * x);
}

/// An error of `ulps` + `growth` |x|^`power` units in the last place of the result, or of `floor` if that is larger.
struct Bound {
  double ulps = 5;
  double growth = 0;
  double power = 1;
  double floor = 0;
  bool may_flush = false;  ///< Results below 2^7 times the least normal number may be 0.
};

constexpr Bound kExact{0};
constexpr Bound kRounded{0.5};
constexpr Bound kLikeExp{8, 2, 1, 0, true};
constexpr Bound kLikeLog{5, 0, 1, 1};

struct Function {
  const char* call;
  Real (*reference)(Real x, Real y);
  double range;  ///< Most inputs are spread evenly within this of 0, and the others over all magnitudes.
  Bound bound;
};

#define OF(expression) []([[maybe_unused]] Real x, [[maybe_unused]] Real y) -> Real { return expression; }

template <class T>
std::vector<Function> functions() {
  return {
      {"sqrt(x)", OF(std::sqrt(x)), 100, kRounded},
      {"div_exact(x, y)", OF(x / y), 100, kRounded},
      {"reciprocal(x)", OF(1 / x), 100, kRounded},
      {"fma(x, y, x)", OF(std::fma(x, y, x)), 100, kRounded},
      {"fdim(x, y)", OF(std::fdim(x, y)), 100, kRounded},
      {"x / y", OF(x / y), 100, {2}},
      {"rsqrt(x)", OF(1 / std::sqrt(x)), 100},
      {"cbrt(x)", OF(std::cbrt(x)), 100},
      {"rcbrt(x)", OF(1 / std::cbrt(x)), 100},
      {"exp(x)", OF(std::exp(x)), 100, kLikeExp},
      {"exp2(x)", OF(std::exp2(x)), 150, {5, 0, 1, 0, true}},
      {"exp_exact(x)", OF(std::exp(x)), 100},
      {"exp10(x)", OF(std::pow(10.L, x)), 40},
      {"expm1(x)", OF(std::expm1(x)), 5},
      {"log(x)", OF(std::log(x)), 4, kLikeLog},
      {"log2(x)", OF(std::log2(x)), 4, kLikeLog},
      {"log_exact(x)", OF(std::log(x)), 4},
      {"log10(x)", OF(std::log10(x)), 4},
      {"log1p(x)", OF(std::log1p(x)), 2},
      {"pow(x, y)", OF(std::pow(x, y)), 10},
      {"power(x, y)", OF(std::pow(x, y)), 10},
      {"hypot(x, y)", OF(std::hypot(x, y)), 10},
      {"sin(x)", OF(std::sin(x)), 10},
      {"cos(x)", OF(std::cos(x)), 10},
      {"tan(x)", OF(std::tan(x)), 10},
      {"arcsin(x)", OF(std::asin(x)), 1},
      {"arccos(x)", OF(std::acos(x)), 1},
      {"arctan(x)", OF(std::atan(x)), 10},
      {"arctan2(x, y)", OF(std::atan2(x, y)), 10},
      {"sinh(x)", OF(std::sinh(x)), 10},
      {"cosh(x)", OF(std::cosh(x)), 10},
      {"tanh(x)", OF(std::tanh(x)), 10},
      {"arcsinh(x)", OF(std::asinh(x)), 10},
      {"arccosh(x)", OF(std::acosh(x)), 10},
      {"arctanh(x)", OF(std::atanh(x)), 1},
      {"degrees(x)", OF(x * 180 / kPi), 10},
      {"radians(x)", OF(x * kPi / 180), 400},
      {"erf(x)", OF(std::erf(x)), 5},
      {"erfc(x)", OF(std::erfc(x)), 10},
      {"erfinv(x)", OF(erfinv(x)), 1, {8}},
      {"erfcinv(x)", OF(erfcinv(x)), 2, {8}},
      {"normcdfinv(x)", OF(-std::sqrt(2.L) * erfcinv(2 * x)), 1, {8}},
      {"erfcx(x)", OF(erfcx(x)), 12, {8}},
      {"normcdf(x)", OF(std::erfc(-x / std::sqrt(2.L)) / 2), 8, {8, 2, 2}},
      {"sinpi(x)", OF(sinpi(x)), 10},
      {"cospi(x)", OF(cospi(x)), 10},
      {"rsqrt_rn(x)", OF(1 / std::sqrt(x)), 100, {sizeof(T) == 4 ? 0.5 : 2}},
      {"norm3d(x, y, 2)", OF(std::hypot(std::hypot(x, y), 2.L)), 10, {8}},
      {"rnorm4d(x, 1, 2, 2)", OF(1 / std::hypot(x, 3.L)), 10, {8}},
      {"gamma(x)", OF(std::tgamma(x)), 30, {16}},
      {"gammaln(x)", OF(std::lgamma(x)), 30, {16, 0, 1, 4}},
      {"digamma(x)", OF(digamma(x)), 30, {16, 0, 1, 4}},
      {"sigmoid(x)", OF(sigmoid(x)), 30, kLikeExp},
      {"log_sigmoid(x)", OF(-softplus(-x)), 30, kLikeExp},
      {"softrelu(x)", OF(softplus(x)), 30, kLikeExp},
      {"silu(x)", OF(gated(x, sigmoid(x))), 30, kLikeExp},
      {"mish(x)", OF(gated(x, std::tanh(softplus(x)))), 30, kLikeExp},
      {"gelu(x)", OF(gelu(x)), 8, {16, 2, 4, 0, true}},
      {"gelu_tanh(x)", OF(gated(x, sigmoid(std::sqrt(8 / kPi) * (x + 0.044715L * x * x * x)))), 8, {16, 2, 4, 0, true}},
      {"softsign(x)", OF(std::isinf(x) ? std::copysign(1, x) : x / (1 + std::abs(x))), 10},
      {"smooth_l1(x)", OF(std::abs(x) > 1 ? std::abs(x) - 0.5 : x * x / 2), 3},
      {"smooth_l1(x, 2)", OF(std::abs(x) > 0.25 ? std::abs(x) - 0.125 : 2 * x * x), 1},
      {"logaddexp(x, y)", OF(logaddexp(x, y)), 100, kLikeLog},
      {"floor(x)", OF(std::floor(x)), 10, kExact},
      {"ceil(x)", OF(std::ceil(x)), 10, kExact},
      {"fix(x)", OF(std::trunc(x)), 10, kExact},
      {"round(x)", OF(std::round(x)), 10, kExact},
      {"nearbyint(x)", OF(std::rint(x)), 10, kExact},
      {"fmod(x, y)", OF(std::fmod(x, y)), 10, kExact},
      {"remainder(x, y)", OF(std::remainder(x, y)), 10, kExact},
      {"copysign(x, y)", OF(std::copysign(x, y)), 10, kExact},
      {"logb(x)", OF(std::logb(x)), 10, kExact},
      {"nextafter(x, y)", OF(std::nextafter(static_cast<T>(x), static_cast<T>(y))), 10, kExact},
      {"ldexp(x, (int)clip(y, -3000, 3000))",
       OF(std::ldexp(static_cast<T>(x), std::isnan(y) ? 0 : static_cast<int>(std::clamp(y, -3000.L, 3000.L)))), 300,
       kExact},
  };
}

constexpr int kInputs = 512;

template <class T>
std::string source() {
  const char* type = sizeof(T) == 4 ? "float" : "double";
  std::string text = fmt::format("__global__ void k({0}* out, {0}* xs, {0}* ys) {{\n", type);
  int first = 0;
  for (const Function& function : functions<T>()) {
    text +=
        fmt::format("{{ auto i = {} + get_program_id(0) * 32 + 0 ... 32; auto x = xs[i], y = ys[i]; out[i] = {}; }}\n",
                    std::exchange(first, first + kInputs), function.call);
  }
  return text + "}";
}

/// Every pair of special values, then random ones.
template <class T>
void add_inputs(std::vector<T>& xs, std::vector<T>& ys, double range, std::mt19937& random) {
  using Limits = std::numeric_limits<T>;
  const T special[] = {0,
                       -T{0},
                       1,
                       -1,
                       2.5,
                       -2,
                       1 - Limits::epsilon() / 2,
                       Limits::denorm_min(),
                       Limits::max(),
                       Limits::lowest(),
                       INFINITY,
                       -INFINITY,
                       NAN};
  const auto draw = [&](bool is_wide) {
    const double unit = static_cast<double>(random()) / 0x1p31 - 1 + static_cast<double>(random()) / 0x1p63;
    const int exponent = static_cast<int>(random() % (2 * Limits::max_exponent)) - Limits::max_exponent;
    return static_cast<T>(is_wide ? std::ldexp(unit, exponent) : unit * range);
  };
  for (int i = 0; i < kInputs; ++i) {
    const bool is_special = i < count(special) * count(special);
    xs.push_back(is_special ? special[i % count(special)] : draw(i % 4 == 0));
    ys.push_back(is_special ? special[i / count(special)] : draw(i % 8 == 0));
  }
}

template <class T>
bool is_within(const Bound& bound, T x, T got, Real wanted) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(wanted) || std::isnan(got)) return std::isnan(wanted) && std::isnan(got);
  if (got == static_cast<T>(wanted) || std::isinf(wanted)) return got == static_cast<T>(wanted);
  if (bound.may_flush && std::max<Real>(std::abs(wanted), std::abs(got)) < 128 * Limits::min()) return true;
  const Real size = std::max<Real>({std::abs(wanted), bound.floor, Limits::min()});
  const Real ulp = std::ldexp(Real{Limits::epsilon()}, std::ilogb(size));
  // Beyond this the results have settled on their limits, which the bound should not stop checking.
  const double growing = std::fmin(std::abs(x), bound.power == 1 ? 750 : 40);
  return std::abs(got - wanted) <= (bound.ulps + bound.growth * std::pow(growing, bound.power)) * ulp * (1 + 0x1p-9);
}

template <class T>
void check_functions(Device device) {
  const std::vector<Function> all = functions<T>();
  std::mt19937 random(3);
  std::vector<T> xs;
  std::vector<T> ys;
  for (const Function& function : all) add_inputs(xs, ys, function.range, random);
  std::vector<T> out(xs.size());
  run(device, source<T>(), kInputs / 32, {out, xs, ys}, {.num_warps = 1});
  for (int f = 0; f < count(all); ++f) {
    for (int i = f * kInputs; i < (f + 1) * kInputs; ++i) {
      const Real wanted = all[f].reference(xs[i], ys[i]);
      if (is_within(all[f].bound, xs[i], out[i], wanted)) continue;
      ADD_FAILURE() << fmt::format("{} at x = {}, y = {} is {}, not {}", all[f].call, xs[i], ys[i], out[i], wanted);
      break;
    }
  }
}

class Math : public OnEachDevice {};
TW_ON_EACH_DEVICE(Math);

TEST_P(Math, FloatIsWithinItsBounds) { check_functions<float>(device()); }
TEST_P(Math, DoubleIsWithinItsBounds) { check_functions<double>(device()); }

TEST(Nvrtc, CompilesEveryRealFunction) {
  TW_SKIP_IF(why_no_nvrtc());
  compile_for_gpus(source<float>());
  compile_for_gpus(source<double>());
}

}  // namespace
}  // namespace tw::test
