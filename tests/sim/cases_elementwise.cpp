#include <cmath>
#include <limits>

#include "sim/cases.hpp"

namespace tw::test {
namespace {

constexpr int kSpecials = 32;

Bits special_value(DType type, int index) {
  if (is_float(type)) {
    const double infinity = std::numeric_limits<double>::infinity();
    const double largest = type == f64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
    const double values[kSpecials] = {0,      -0.0,     1,         -1,     0.5,     -0.5,     1.5,       2.5,
                                      -2.5,   3,        0.1,       -7.25,  127.5,   -128.5,   255.9,     256,
                                      32768,  -32769,   65535.5,   0x1p31, -0x1p31, 0x1p32,   0x1p63,    -0x1p63,
                                      0x1p64, 0x1p-126, -0x1p-140, 1e-20,  largest, infinity, -infinity, std::nan("")};
    return from_double(type, values[index]);
  }
  const Bits top = Bits{1} << (bits_of(type) - 1);
  const Bits values[] = {0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, top - 1, 0x1000001};
  return canonical(type, index % 2 == 0 ? values[index / 2] : ~values[index / 2]);
}

/// Operand `position` for a thread: every pair of special values, then random ones.
Bits operand_value(DType type, int position, int thread) {
  if (thread < kSpecials * kSpecials) {
    const int indices[] = {thread % kSpecials, thread / kSpecials, thread * 7 / 3 % kSpecials};
    return type == boolean ? indices[position] % 2 : special_value(type, indices[position]);
  }
  const Bits bits = scramble(position, thread);
  if (type == boolean) return bits & 1;
  if (!is_float(type)) return canonical(type, bits >> (thread % 3 == 0 ? bits % 64 : 0));
  return from_double(type, std::ldexp(static_cast<double>(static_cast<std::int64_t>(bits)), thread % 8 - 65));
}

Values operand_values(DType type, int position) {
  return [=](int thread) { return operand_value(type, position, thread); };
}

/// The bounds of the CUDA programming guide and the PTX manual.
Tolerance tolerance_of(Fn fn, DType type) {
  const double ulp = type == f64 ? 0x1p-52 : 0x1p-23;
  const double subnormal_ulp = type == f64 ? 0x1p-1074 : 0x1p-149;
  switch (fn) {
    case Fn::Min:
    case Fn::Max:
    case Fn::MinNan:
    case Fn::MaxNan: return {.ignores_sign_of_zero = true};
    case Fn::Div: return type == f32 ? Tolerance{2 * ulp, 2 * subnormal_ulp} : Tolerance{};
    case Fn::Exp:
    case Fn::Exp2:
      // The product with log2(e) rounds, which costs up to an ulp for each unit of the argument.
      if (type == f32) return {(fn == Fn::Exp ? 128 : 3) * ulp, 0x1p-126};
      break;
    case Fn::Log:
    case Fn::Log2:
      if (type == f32) return {4 * ulp, 0x1p-21};
      break;
    // Near its zeros only the absolute error is small.
    case Fn::Lgamma: return {16 * ulp, 64 * ulp};
    default: break;
  }
  const bool is_exact = fn <= Fn::Sqrt || fn >= Fn::Remainder;
  return is_exact ? Tolerance{} : Tolerance{12 * ulp, 12 * subnormal_ulp};
}

void expect_function(Writer& w, Fn fn, const Operands& in, const std::vector<Values>& values, DType result,
                     const std::string& note = "") {
  const DType type = in.back().type;
  const Values expected = [&](int thread) {
    const auto at = [&](std::size_t i) { return i < in.size() ? values[i](thread) : 0; };
    return ir::evaluate({fn, type, result}, at(0), at(1), at(2));
  };
  w.expect(fmt::format("{} from {} to {}{}", ir::info(fn).name, name_of(type), name_of(result), note),
           w.compute(fn, in, result), expected, tolerance_of(fn, type));
}

/// The printer writes other code for an immediate.
void expect_with_immediates(Writer& w, Operand a, DType type) {
  const std::vector<Fn> functions =
      is_float(type) ? std::vector{Fn::Sub} : std::vector{Fn::Div, Fn::Rem, Fn::Shl, Fn::Shr};
  for (const Fn fn : functions) {
    for (const int index : {0, 1, 6, 10, 18, 26, 29, 31}) {
      const Bits bits = special_value(type, index);
      expect_function(w, fn, {a, Operand::immediate(type, bits)}, {operand_values(type, 0), [=](int) { return bits; }},
                      type, " by " + format_scalar(type, bits));
    }
  }
}

}  // namespace

Writer functions_case(DType type) {
  Writer w(80, 256, 6);
  const std::vector<Values> values = {operand_values(type, 0), operand_values(type, 1), operand_values(type, 2)};
  const Operands operands = {w.input(type, values[0]), w.input(type, values[1]), w.input(type, values[2])};
  for (const ir::FnInfo& info : ir::kFnTable) {
    const Fn fn = *ir::find_fn(info.name);
    if (info.domain == ir::Domain::Special || !ir::accepts(fn, type)) continue;
    expect_function(w, fn, Operands(operands.begin(), operands.begin() + info.operands), values,
                    info.domain == ir::Domain::Compare ? boolean : type);
  }
  const Values condition = operand_values(boolean, 2);
  expect_function(w, Fn::Select, {w.input(boolean, condition), operands[0], operands[1]},
                  {condition, values[0], values[1]}, type);
  if (type != boolean) expect_with_immediates(w, operands[0], type);
  return w;
}

Writer casts_case(int arch) {
  Writer w(arch, 256, 6);
  for (const DType from : kAllDTypes) {
    const Values values = operand_values(from, 0);
    const Operand value = w.input(from, values);
    for (const DType to : kAllDTypes) {
      if (from == f32 || to == f32 || (!is_narrow_float(from) && !is_narrow_float(to))) {
        expect_function(w, Fn::Cast, {value}, {values}, to);
      }
      if (size_of(from) == size_of(to) && from != boolean && to != boolean) {
        expect_function(w, Fn::Bitcast, {value}, {values}, to);
      }
    }
  }
  return w;
}

Writer narrow_floats_case(int arch) {
  Writer w(arch, 256, 4);
  for (const DType type : {f16, bf16, e4m3, e5m2}) {
    const Values codes = [=](int thread) { return is_fp8(type) ? thread / 4 : thread / 4 * 257 & 0xFF83; };
    expect_function(w, Fn::Cast, {w.input(type, codes)}, {codes}, f32);
    // Each value, then the tie above it with its two neighbours.
    const Values ties = [=](int thread) {
      const double low = to_double(type, codes(thread));
      const double high = to_double(type, canonical(type, codes(thread) + 1));
      return thread % 4 == 0 ? from_double(f32, low)
                             : canonical(f32, from_double(f32, (low + high) / 2) + thread % 4 - 2);
    };
    const Operand tie = w.input(f32, ties);
    expect_function(w, Fn::Cast, {tie}, {ties}, type);
    if (is_fp8(type)) continue;
    const Operand pair = w.reg(u32);
    w.emit(Opcode::CastPair, {pair}, {tie, Operand::immediate(f32, from_double(f32, 1.5))}).type = type;
    const Operands halves = w.regs(type, 2);
    w.emit(Opcode::Unpack, halves, {pair});
    w.expect("low half of a pair", halves[0], [&](int t) { return ir::evaluate({Fn::Cast, f32, type}, ties(t)); });
    w.expect("high half of a pair", halves[1], [&](int) { return from_double(type, 1.5); });
  }
  return w;
}

}  // namespace tw::test
