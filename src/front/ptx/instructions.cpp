// What the PTX ISA says of each instruction that only computes. An approximate one gives the exact result.
#include <algorithm>

#include "front/ptx/machine.hpp"

namespace tw::front::ptx {
namespace {

using ir::Fn;

struct Direct {
  std::string_view name;
  Fn fn;
};

constexpr Direct kDirect[] = {{"add", Fn::Add},   {"sub", Fn::Sub},     {"mul", Fn::Mul},       {"div", Fn::Div},
                              {"rem", Fn::Rem},   {"min", Fn::Min},     {"max", Fn::Max},       {"neg", Fn::Neg},
                              {"abs", Fn::Abs},   {"and", Fn::And},     {"or", Fn::Or},         {"xor", Fn::Xor},
                              {"not", Fn::Not},   {"fma", Fn::Fma},     {"mad", Fn::Fma},       {"tanh", Fn::Tanh},
                              {"ex2", Fn::Exp2},  {"lg2", Fn::Log2},    {"sin", Fn::Sin},       {"cos", Fn::Cos},
                              {"sqrt", Fn::Sqrt}, {"rsqrt", Fn::Rsqrt}, {"popc", Fn::Popcount}, {"clz", Fn::Clz}};

Fn direct_function(const Instruction& instruction, DType type) {
  const Direct* found = std::ranges::find(kDirect, instruction.name(), &Direct::name);
  if (found == std::end(kDirect) || !ir::accepts(found->fn, type) ||
      ir::info(found->fn).operands != instruction.sources())
    instruction.refuse();
  return found->fn;
}

Num applied(Fn fn, const Nums& operands) {
  ir::Values values;
  for (const Num& operand : operands) values.push_back(operand.value());
  return {operands[0].emit(), operands[0].emit().apply(fn, values)};
}

struct RealModifiers {
  bool flushes;
  bool saturates;
  bool rectifies;
  bool keeps_nan;
  bool takes_sizes;  ///< Of `min` and `max`, whose result then has the product of the signs.
};

Num compute_real(const Instruction& instruction, const RealModifiers& modifiers, const Nums& x) {
  const std::string& name = instruction.name();
  if (name == "rcp" && x.size() == 1) return divide_exactly(x[0].like(1), x[0]);
  if (name == "copysign" && x.size() == 2) return apply(Fn::Copysign, x[1], x[0]);
  Fn fn = direct_function(instruction, x[0].dtype());
  if (fn == Fn::Div) return divide_exactly(x[0], x[1]);
  // Authors write this to round a product before it is added.
  if (fn == Fn::Mul) return fused(x[0], x[1], x[0].like(-0.0));
  if (fn != Fn::Min && fn != Fn::Max) return applied(fn, x);
  if (modifiers.keeps_nan) fn = fn == Fn::Min ? Fn::MinNan : Fn::MaxNan;
  if (!modifiers.takes_sizes) return applied(fn, x);
  const Num sign = (packed({x[0]}) ^ packed({x[1]})).bitcast(x[0].dtype());
  return apply(Fn::Copysign, apply(fn, abs(x[0]), abs(x[1])), sign);
}

void run_real(Instruction& instruction) {
  const Type& type = instruction.type();
  for (const std::string_view usual : {"rn", "approx", "full"}) instruction.takes(usual);
  const RealModifiers modifiers{instruction.takes("ftz") && type.element == f32, instruction.takes("sat"),
                                instruction.takes("relu"), instruction.takes("NaN"),
                                instruction.takes("xorsign") && instruction.takes("abs")};
  if (instruction.sources() < 1) instruction.refuse();
  const DType wide = type.element == f64 ? f64 : f32;
  Nums lanes;
  for (int lane = 0; lane < type.lanes; ++lane) {
    Nums operands;
    for (int operand = 1; operand <= instruction.sources(); ++operand) {
      const Num value = instruction.read_lanes(operand, type)[lane].to(wide);
      operands.push_back(modifiers.flushes ? flushed(value) : value);
    }
    Num result = compute_real(instruction, modifiers, operands);
    if (modifiers.flushes) result = flushed(result);
    if (modifiers.rectifies) result = apply(Fn::MaxNan, result, result.like(0));
    if (modifiers.saturates) result = apply(Fn::Min, apply(Fn::Max, result, result.like(0)), result.like(1));
    lanes.push_back(result.to(type.element));
  }
  instruction.write_lanes(lanes);
}

/// An amount past the width shifts everything out.
Num shifted(Fn direction, Num value, Num amount) {
  const int width = bits_of(value.dtype());
  const Num moved = apply(direction, value, apply(Fn::Min, amount, amount.like(width - 1)).to(value.dtype()));
  return direction == Fn::Shr && is_signed(value.dtype()) ? moved : select(amount < width, moved, 0);
}

Num multiply(Instruction& instruction, DType type) {
  const Num a = instruction.read(1, type);
  const Num b = instruction.read(2, type);
  if (instruction.takes("hi")) return apply(Fn::MulHi, a, b);
  if (instruction.takes("lo") || size_of(type) == 8 || !instruction.takes("wide")) return a * b;
  const DType twice = is_signed(type) ? (type == i16 ? i32 : i64) : (type == u16 ? u32 : u64);
  return a.to(twice) * b.to(twice);
}

/// Bit n of the table is the result where the three operands' bits spell n.
Num look_up_bits(const Instruction& instruction) {
  const Num table = instruction.read(4, u32);
  Num result = table.like(0);
  for (int row = 0; row < 8; ++row) {
    Num term = -((table >> row) & 1);
    for (int operand = 1; operand <= 3; ++operand) {
      const Num bits = instruction.read(operand, u32);
      term = term & ((row >> (3 - operand) & 1) != 0 ? bits : !bits);
    }
    result = result | term;
  }
  return result;
}

/// The top bit of a selector's nibble asks for the byte's sign, eight times.
Num permute_bytes(const Instruction& instruction) {
  const Num bytes = packed({instruction.read(1, u32), instruction.read(2, u32)});
  Nums chosen;
  for (int i = 0; i < 4; ++i) {
    const Num nibble = instruction.read(3, u32).to(u64) >> (4 * i);
    const Num byte = (bytes >> ((nibble & 7) * 8)).to(u8).bitcast(i8);
    chosen.push_back(select((nibble & 8) != 0, byte >> 7, byte));
  }
  return packed(chosen);
}

Num extract_bits(const Instruction& instruction, DType type) {
  const int width = bits_of(type);
  const Num first = instruction.read(2, u32) & 0xFF;
  const Num length = apply(Fn::Min, instruction.read(3, u32) & 0xFF, first.like(width));
  const Num field = shifted(Fn::Shl, shifted(Fn::Shr, instruction.read(1, type), first), width - length);
  return shifted(Fn::Shr, field, width - length);
}

/// The forms that end in "u" also hold where an operand is NaN, and no other does.
Num compare(Instruction& instruction) {
  constexpr std::pair<std::string_view, Fn> kTests[] = {{"eq", Fn::Eq}, {"ne", Fn::Ne}, {"lt", Fn::Lt}, {"le", Fn::Le},
                                                        {"gt", Fn::Gt}, {"ge", Fn::Ge}, {"lo", Fn::Lt}, {"ls", Fn::Le},
                                                        {"hi", Fn::Gt}, {"hs", Fn::Ge}};
  const DType type = instruction.type().element;
  if (instruction.type().lanes != 1 || type == boolean) instruction.refuse();
  const Num a = instruction.read(1, type).to(is_float(type) ? f64 : type);
  const Num b = instruction.read(2, type).to(a.dtype());
  const Num is_ordered = (a == a) & (b == b);
  for (const auto& [name, fn] : kTests) {
    if (instruction.takes(name)) return apply(fn, a, b) & is_ordered;
    if (instruction.takes(fmt::format("{}u", name))) return apply(fn, a, b) | !is_ordered;
  }
  instruction.refuse();
}

Num compute_integer(Instruction& instruction, DType type) {
  const std::string& name = instruction.name();
  if (type != boolean) {
    if (name == "shl" || name == "shr")
      return shifted(name == "shl" ? Fn::Shl : Fn::Shr, instruction.read(1, type), instruction.read(2, u32));
    if (name == "mul") return multiply(instruction, type);
    if (name == "mad") {
      const Num product = multiply(instruction, type);
      return product + instruction.read(3, product.dtype());
    }
    if (name == "lop3") return look_up_bits(instruction);
    if (name == "prmt") return permute_bytes(instruction);
    if (name == "bfe") return extract_bits(instruction, type);
  }
  const Fn fn = direct_function(instruction, type);
  Nums operands;
  for (int operand = 1; operand <= instruction.sources(); ++operand)
    operands.push_back(instruction.read(operand, type));
  return applied(fn, operands);
}

}  // namespace

void run(Instruction& instruction) {
  const std::string& name = instruction.name();
  const DType type = instruction.type().element;
  if (name == "cvt") return convert(instruction);
  if (name == "mov") return instruction.write_lanes(instruction.read_lanes(1, instruction.type()));
  if (name == "setp") return instruction.write(compare(instruction));
  if (name == "selp")
    return instruction.write(
        select(instruction.read(3, boolean), instruction.read(1, type), instruction.read(2, type)));
  is_float(type) ? run_real(instruction) : instruction.write(compute_integer(instruction, type));
}

}  // namespace tw::front::ptx
