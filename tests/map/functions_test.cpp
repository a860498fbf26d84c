// The functions of expressions that are exact, against wider arithmetic. tests/tilec/math_test.cpp has those that
// round.
#include <cmath>

#include "map/mirrored.hpp"
#include "support/scalar.hpp"

namespace tw::test {
namespace {

using Real = long double;
using Wide = __int128;

template <class T>
struct Function {
  const char* call;
  T (*reference)(T x, T y);
};

#define OF(expression) []([[maybe_unused]] auto x, [[maybe_unused]] auto y) -> decltype(x) { return expression; }

template <class T>
T floor_mod(T y, T remainder) {
  return y == 0 ? 0 : remainder + (remainder != 0 && (remainder < 0) != (y < 0) ? y : 0);
}

Real real_mod(Real x, Real y) { return floor_mod(y, std::fmod(x, y)); }
Wide whole_mod(Wide x, Wide y) { return floor_mod<Wide>(y, y == 0 ? 0 : x % y); }
Wide size_of_number(Wide x) { return x < 0 ? -x : x; }
Wide whole_gcd(Wide x, Wide y) { return y == 0 ? size_of_number(x) : whole_gcd(y, x % y); }

Real real_floor_divide(Real x, Real y) {
  if (y == 0 || std::isinf(x)) return x / y;
  const Real rest = std::fmod(x, y);
  return std::rint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0) ? 1 : 0);
}

/// Modulo 2^64.
Wide whole_power(Wide x, Wide y) {
  if (y < 0) return size_of_number(x) == 1 ? (y % 2 == 0 ? 1 : x) : 0;
  std::uint64_t result = 1;
  for (auto square = static_cast<std::uint64_t>(x); y > 0; y /= 2, square *= square) result *= y % 2 == 1 ? square : 1;
  return result;
}

Wide wrapping_product(Wide x, Wide y) { return static_cast<std::uint64_t>(x) * static_cast<std::uint64_t>(y); }

template <class T>
std::vector<Function<T>> of_any_numbers() {
  return {{"add(x, y)", OF(x + y)},
          {"sub(x, y)", OF(x - y)},
          {"rsub(x, y)", OF(y - x)},
          {"negation(x)", OF(-x)},
          {"identity(x)", OF(x)},
          {"abs(x)", OF(x < 0 ? -x : x)},
          {"sign(x)", OF(x != x ? x : (x > 0) - (x < 0))},
          {"relu(x)", OF(x < 0 ? 0 : x)},
          {"max(x, y)", OF(x != x || x > y ? x : y)},
          {"min(x, y)", OF(x != x || x < y ? x : y)},
          {"fmax(x, y)", OF(y != y || x > y ? x : y)},
          {"fmin(x, y)", OF(y != y || x < y ? x : y)},
          {"clip(x, 1, 5)", OF(x < 1 ? 1 : (x > 5 ? 5 : x))},
          {"equal(x, y) + 2 * not_equal(x, y) + 4 * less(x, y)", OF((x == y) + 2 * (x != y) + 4 * (x < y))},
          {"less_equal(x, y) + 2 * greater(x, y) + 4 * greater_equal(x, y)", OF((x <= y) + 2 * (x > y) + 4 * (x >= y))},
          {"logical_and(x, y) + 2 * logical_or(x, y)", OF((x != 0 && y != 0) + 2 * (x != 0 || y != 0))},
          {"logical_xor(x, y) + 2 * logical_not(x)", OF(((x != 0) != (y != 0)) + 2 * (x == 0))}};
}

std::vector<Function<Real>> of_reals() {
  std::vector<Function<Real>> all = of_any_numbers<Real>();
  all.insert(all.end(), {{"mul(x, y)", OF(x * y)},
                         {"square(x)", OF(x * x)},
                         {"rint(x)", OF(std::rint(x))},
                         {"round(x)", OF(std::round(x))},
                         {"trunc(x)", OF(std::trunc(x))},
                         {"mod(x, y)", OF(real_mod(x, y))},
                         {"rmod(x, y)", OF(real_mod(y, x))},
                         {"floor_divide(x, y)", OF(real_floor_divide(x, y))},
                         {"copysign(2, y)", OF(std::copysign(2, y))},
                         {"isnan(x) + 2 * isinf(x) + 4 * isfinite(x)", OF(std::isnan(x) ? 1 : (std::isinf(x) ? 2 : 4))},
                         {"isposinf(x) + 2 * isneginf(x)", OF((x == INFINITY) + 2 * (x == -INFINITY))}});
  return all;
}

std::vector<Function<Wide>> of_integers() {
  std::vector<Function<Wide>> all = of_any_numbers<Wide>();
  all.insert(all.end(),
             {{"mul(x, y)", OF(wrapping_product(x, y))},
              {"square(x)", OF(wrapping_product(x, x))},
              {"fmod(x, y)", OF(y == 0 ? 0 : x % y)},
              {"mod(x, y)", OF(whole_mod(x, y))},
              {"floor_divide(x, y)", OF(y == 0 ? 0 : (x - whole_mod(x, y)) / y)},
              {"power(x, y)", OF(whole_power(x, y))},
              {"rpow(x, y)", OF(whole_power(y, x))},
              {"gcd(x, y)", OF(whole_gcd(x, y))},
              {"lcm(x, y)", OF(x == 0 ? 0 : wrapping_product(size_of_number(x) / whole_gcd(x, y), size_of_number(y)))},
              {"floor(x) + ceil(y) - round(x) + rint(y) - fix(x)", OF(2 * y - x)},
              {"bitwise_and(x, y)", OF(x & y)},
              {"bitwise_or(x, y)", OF(x | y)},
              {"bitwise_xor(x, bitwise_not(y))", OF(x ^ ~y)},
              {"left_shift(x, y)", OF(y < 0 || y > 63 ? 0 : wrapping_product(x, Wide{1} << y))},
              {"right_shift(x, y)", OF(x >> (y < 0 || y > 63 ? 64 : y))}});
  return all;
}

/// Each function of each pair of the values, in one kernel. Results have the values' type.
std::vector<std::vector<Bits>> evaluate(Device device, DType type, const std::vector<Bits>& values,
                                        const std::vector<std::string>& calls) {
  const std::int64_t number = std::ssize(values);
  const int size = size_of(type);
  std::vector<char> bytes(number * size);
  for (std::int64_t i = 0; i < number; ++i) write_scalar(type, &bytes[i * size], values[i]);
  const Tensor y = Tensor::empty(device, type, {number});
  y.write(device, bytes.data(), bytes.size());
  std::vector<Tensor> tensors;
  std::vector<MapOutput> outputs;
  for (const std::string& call : calls)
    outputs.push_back({tensors.emplace_back(Tensor::empty(device, type, {number, number})), call});
  map(device, outputs, {{"x", TensorView(device, y.data(), type, {number, 1})}, {"y", y}}, {.any_layout = true});

  std::vector<std::vector<Bits>> results(calls.size());
  bytes.resize(number * number * size);
  for (std::size_t f = 0; f < calls.size(); ++f) {
    tensors[f].read(device, bytes.data(), bytes.size());
    for (std::size_t i = 0; i < bytes.size(); i += size) results[f].push_back(read_scalar(type, &bytes[i]));
  }
  return results;
}

bool is_same(DType type, Bits got, Bits wanted) {
  if (!is_float(type)) return got == wanted;
  const double a = to_double(type, got);
  const double b = to_double(type, wanted);
  return a == b || (std::isnan(a) && std::isnan(b));
}

void expect_all(DType type, const std::string& call, const std::vector<Bits>& values, const std::vector<Bits>& results,
                const std::function<Bits(std::size_t)>& wanted_at) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    ASSERT_TRUE(is_same(type, results[i], wanted_at(i)))
        << fmt::format("{} of the {} x = {}, y = {} is {}, not {}", call, name_of(type),
                       format_scalar(type, values[i / values.size()]), format_scalar(type, values[i % values.size()]),
                       format_scalar(type, results[i]), format_scalar(type, wanted_at(i)));
  }
}

template <class T>
void check(Device device, DType type, const std::vector<Function<T>>& functions, const std::vector<Bits>& values) {
  const auto widened = [&](Bits bits) -> T {
    if (is_float(type)) return static_cast<T>(to_double(type, bits));
    return is_signed(type) ? static_cast<T>(static_cast<std::int64_t>(bits)) : static_cast<T>(bits);
  };
  std::vector<std::string> calls;
  calls.reserve(functions.size());
  for (const Function<T>& function : functions) calls.emplace_back(function.call);
  const std::vector<std::vector<Bits>> results = evaluate(device, type, values, calls);
  for (std::size_t f = 0; f < calls.size(); ++f) {
    expect_all(type, calls[f], values, results[f], [&](std::size_t i) {
      const T exact = functions[f].reference(widened(values[i / values.size()]), widened(values[i % values.size()]));
      return is_float(type) ? from_double(type, static_cast<double>(exact)) : canonical(type, static_cast<Bits>(exact));
    });
  }
}

std::vector<Bits> reals(DType type) {
  std::vector<Bits> values;
  for (const double size : {0.0, 0.125, 0.5, 1.0, 1.5, 2.5, 3.0, 7.0, 100.0, HUGE_VAL}) {
    values.insert(values.end(), {from_double(type, size), from_double(type, -size)});
  }
  values.push_back(from_double(type, NAN));
  return values;
}

class Functions : public OnEachDevice {
 protected:
  /// The C compiler takes seconds over each.
  static std::vector<DType> some_of(std::vector<DType> types) {
    if (device().kind() == Device::Kind::Cpu) types.resize(1);
    return types;
  }
};
TW_ON_EACH_DEVICE(Functions);

TEST_P(Functions, OfRealsAreExactAtSpecialValues) {
  for (const DType type : some_of({f32, bf16, f64})) check(device(), type, of_reals(), reals(type));
}

TEST_P(Functions, OfIntegersAreExactOverTheWholeRange) {
  for (const DType type : some_of({i64, i8, u64})) {
    const Bits top = Bits{1} << (bits_of(type) - 1);
    std::vector<Bits> values = {0, canonical(type, top)};
    for (const Bits size :
         {Bits{1}, Bits{2}, Bits{3}, Bits{6}, Bits{39}, Bits{63}, Bits{64}, top / 2 + 1, top / 9 * 6, top - 1}) {
      values.insert(values.end(), {canonical(type, size), canonical(type, -size)});
    }
    check(device(), type, of_integers(), values);
  }
}

// In double these are held to long double elsewhere.
TEST(RealFunctions, OfHalvesRoundOnce) {
  std::vector<std::string> calls;
  for (const char* name :
       {"reciprocal", "sqrt",     "rsqrt",  "cbrt",     "rcbrt",    "exp",     "expm1",   "log",
        "log2",       "log10",    "log1p",  "sin",      "cos",      "tan",     "arcsin",  "arccos",
        "arctan",     "sinh",     "cosh",   "tanh",     "arcsinh",  "arccosh", "arctanh", "degrees",
        "radians",    "erf",      "erfinv", "gamma",    "gammaln",  "digamma", "sigmoid", "log_sigmoid",
        "softrelu",   "softsign", "mish",   "gelu_erf", "smooth_l1"}) {
    calls.push_back(fmt::format("{}(x)", name));
  }
  for (const char* name : {"div", "rdiv", "power", "rpow", "hypot", "arctan2", "ldexp", "logaddexp", "fmod"}) {
    calls.push_back(fmt::format("{}(x, y)", name));
  }
  const Device device = Device::named("sim:sm_90");
  const auto halves = evaluate(device, f16, reals(f16), calls);
  const auto doubles = evaluate(device, f64, reals(f64), calls);
  for (std::size_t f = 0; f < calls.size(); ++f) {
    expect_all(f16, calls[f], reals(f16), halves[f],
               [&](std::size_t i) { return from_double(f16, to_double(f64, doubles[f][i])); });
  }
}

}  // namespace
}  // namespace tw::test
