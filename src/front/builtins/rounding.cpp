// Conversions and arithmetic with a chosen rounding. Each rounds to nearest, finds the side on which the true result
// lies, and steps to the neighbour if need be. Rounding twice in one direction is as good as once, so f32 goes by f64.
#include <deque>

#include "front/builtins/libdevice.hpp"
#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using ir::Value;

/// The flags say whether the true result is further from zero than `nearest`, or nearer to it.
Num step(Num nearest, Num is_further, Num is_nearer, Rounding rounding) {
  const DType word = unsigned_of_size(size_of(nearest.dtype()));
  const Num bits = nearest.bitcast(word);
  const Num is_negative = (bits >> (bits_of(word) - 1)) != 0;
  Num outwards = rounding == Rounding::Down ? is_negative : !is_negative;
  if (rounding == Rounding::TowardZero) outwards = outwards.like(0);
  return (bits + (outwards & is_further).to(word) - (is_nearer & !outwards).to(word)).bitcast(nearest.dtype());
}

/// An f64 result, and a number with the sign of what it lacks. That is NaN where an operand is not finite.
struct Inexact {
  Num nearest;
  Num shortfall;

  Num rounded(Rounding rounding) const {
    const Num outward = shortfall * apply(Fn::Copysign, nearest.like(1), nearest);
    return step(nearest, outward > 0, outward < 0, rounding);
  }
};

Inexact sum(Num a, Num b, Rounding rounding) {
  // Opposite numbers cancel to -0 when rounding down.
  const Num total = rounding == Rounding::Down ? -(-a - b) : a + b;
  return {total, select(abs(a) >= abs(b), b - (total - a), a - (total - b))};
}

Inexact quotient(Num a, Num b) {
  const Num nearest = divide_exactly(a, b);
  return {nearest, fused(-nearest, b, a) * apply(Fn::Copysign, b.like(1), b)};
}

Inexact in_f64(const Call& call, Rounding rounding) {
  const auto wide = [&](int index) { return call[index].to(f64); };
  const Num a = wide(0);
  switch (call.builtin.fn) {
    case Fn::Add: return sum(a, wide(1), rounding);
    case Fn::Sub: return sum(a, -wide(1), rounding);
    case Fn::Mul: return {a * wide(1), fused(a, wide(1), -(a * wide(1)))};
    case Fn::DivExact: return call.has(1) ? quotient(a, wide(1)) : quotient(a.like(1), a);
    case Fn::Sqrt: return {apply(Fn::Sqrt, a), fused(-apply(Fn::Sqrt, a), apply(Fn::Sqrt, a), a)};
    default:
      // The product of two f32 is exact in f64.
      if (call[0].dtype() == f64) call.refuse(0, "a float of 32 bits");
      return sum(a * wide(1), wide(2), rounding);
  }
}

template <Rounding kRounding>
Value* build_arithmetic(const Call& call) {
  Emitter& emit = call.emit;
  if (kRounding != Rounding::Nearest) {
    return round_to_float(emit, in_f64(call, kRounding).rounded(kRounding).value(), call[0].dtype(), kRounding);
  }
  if (call.builtin.fn == Fn::DivExact && !call.has(1)) return divide_exactly(call[0].like(1), call[0]).value();
  return emit.apply(call.builtin.fn, call.arguments);
}

template <Rounding kRounding>
Value* build_conversion(const Call& call) {
  constexpr Fn kToWhole[] = {Fn::Rint, Fn::Trunc, Fn::Floor, Fn::Ceil};
  const Num x = Num(call.emit, call.number(0)).to(call.builtin.from);
  if (is_float(call.builtin.to)) return round_to_float(call.emit, x.value(), call.builtin.to, kRounding);
  return apply(kToWhole[static_cast<int>(kRounding)], x).to(call.builtin.to).value();
}

/// The table holds views of its names, and is never destroyed.
std::string_view lasting(std::string name) {
  static auto* const names = new std::deque<std::string>;
  return names->emplace_back(std::move(name));
}

template <Rounding kRounding>
void add_family(Table& table, std::string_view suffix) {
  struct Operation {
    std::string_view name;
    Fn fn;
    int operands;
  };
  constexpr Operation kOperations[] = {{"add", Fn::Add, 2},      {"sub", Fn::Sub, 2},      {"mul", Fn::Mul, 2},
                                       {"div", Fn::DivExact, 2}, {"rcp", Fn::DivExact, 1}, {"sqrt", Fn::Sqrt, 1},
                                       {"fma", Fn::Fma, 3}};
  for (const auto& [name, fn, operands] : kOperations) {
    table.push_back({lasting(fmt::format("{}_{}", name, suffix)), Takes::Reals, operands, operands,
                     build_arithmetic<kRounding>, fn});
  }
  constexpr std::pair<std::string_view, DType> kTypes[] = {{"int", i32}, {"uint", u32},  {"ll", i64},
                                                           {"ull", u64}, {"float", f32}, {"double", f64}};
  for (const auto& [source, from] : kTypes) {
    for (const auto& [target, to] : kTypes) {
      if (is_float(from) == is_float(to) && !(from == f64 && to == f32)) continue;
      table.push_back({lasting(fmt::format("{}2{}_{}", source, target, suffix)), Takes::Raw, 1, 1,
                       build_conversion<kRounding>, Fn::Cast, from, to});
    }
  }
}

}  // namespace

Value* round_to_float(Emitter& emit, Value* value, DType to, Rounding rounding) {
  if (value->type.is_pointer() || !is_float(to)) {
    fail_at(emit.loc(), "a rounding can be chosen only from a number to a float, not from {} to {}",
            ir::to_string(value->type), name_of(to));
  }
  if (rounding == Rounding::Nearest) return emit.cast(value, to);
  Num exact(emit, value);
  if (!is_float(exact.dtype()) && size_of(exact.dtype()) == 8) {
    const Num low = exact & exact.with_bits(0xFFFFFFFF);
    exact = sum((exact - low).to(f64), low.to(f64), Rounding::Nearest).rounded(rounding);
  }
  exact = exact.to(is_float(exact.dtype()) && exact.dtype() != f64 ? f32 : f64);
  if (size_of(to) >= size_of(exact.dtype())) return exact.to(to).value();

  const Num nearest = exact.to(to);
  const Num size = abs(nearest.to(exact.dtype()));
  // An infinity, or the number at which fp8 saturates.
  const double end = to_double(to, from_double(to, kInfinity));
  return step(nearest, (abs(exact) > size) & (size < end), abs(exact) < size, rounding).value();
}

Value* round_to_tf32(Emitter& emit, Value* value) {
  const Num exact(emit, value);
  const Num bits = exact.bitcast(u32);
  return select(exact == exact, (((bits + 0xFFF + ((bits >> 13) & 1)) >> 13) << 13).bitcast(f32), exact).value();
}

void add_roundings(Table& table) {
  add_family<Rounding::Nearest>(table, "rn");
  add_family<Rounding::TowardZero>(table, "rz");
  add_family<Rounding::Down>(table, "rd");
  add_family<Rounding::Up>(table, "ru");
}

}  // namespace tw::front
