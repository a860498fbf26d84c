// PTX's `cvt`.
#include <array>

#include "front/builtins/libdevice.hpp"
#include "front/ptx/machine.hpp"

namespace tw::front::ptx {
namespace {

using ir::Fn;

/// The sizes of e2m1, by their codes.
constexpr std::array kE2m1 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};

Num from_e2m1(Num code) {
  Num size = code.to(f32).like(0);
  for (int i = 1; i < count(kE2m1); ++i) size = select((code & 7) == i, kE2m1[i], size);
  return select((code & 8) != 0, -size, size);
}

/// Ties go to the even code, and NaN to the largest.
Num to_e2m1(Num value) {
  Num code = (value.bitcast(u32) >> 28).to(u8) & 8;
  for (int i = 1; i < count(kE2m1); ++i) {
    const double middle = (kE2m1[i - 1] + kE2m1[i]) / 2;
    code = code + (i % 2 == 0 ? abs(value) >= middle : abs(value) > middle).to(u8);
  }
  return select(value == value, code, 7);
}

Num from_e8m0(Num code) {
  const Num bits = select(code == 0, 1 << 22, code.to(u32) << 23);
  return select(code == 0xFF, 0x7FFFFFFF, bits).bitcast(f32);
}

Num to_e8m0(Num value, bool rounds_up, bool saturates) {
  const Num bits = abs(value).bitcast(u32);
  // The code 0 stands for 2^-127.
  const Num code = rounds_up ? select(bits <= (1 << 22), 0, (bits + 0x7FFFFF) >> 23) : bits >> 23;
  return select(value == value, apply(Fn::Min, code, code.like(saturates ? 0xFE : 0xFF)), 0xFF).to(u8);
}

/// From the low half up. Of two operands the first goes to the high half.
Nums read_sources(const Instruction& instruction) {
  const Type& from = instruction.type(1);
  if (from.name == "e2m1x2") return {from_e2m1(instruction.read(1, u8)), from_e2m1(instruction.read(1, u8) >> 4)};
  Nums lanes = instruction.read_lanes(instruction.sources(), from);
  if (instruction.sources() == 2) lanes.push_back(instruction.read(1, from.element));
  for (Num& lane : lanes) {
    if (from.name == "ue8m0x2") lane = from_e8m0(lane);
    if (is_narrow_float(lane.dtype())) lane = lane.to(f32);
  }
  return lanes;
}

struct Modifiers {
  explicit Modifiers(Instruction& instruction)
      : flushes(instruction.takes("ftz")),
        saturates(instruction.takes("sat")),
        stays_finite(instruction.takes("satfinite")),
        rectifies(instruction.takes("relu")),
        ties_away(instruction.takes("rna")) {
    constexpr std::pair<std::string_view, Fn> kModes[] = {
        {"rn", Fn::Rint}, {"rz", Fn::Trunc}, {"rm", Fn::Floor}, {"rp", Fn::Ceil}};
    for (int mode = 0; mode < 4; ++mode) {
      if (instruction.takes(kModes[mode].first)) rounding = static_cast<Rounding>(mode);
      if (instruction.takes(fmt::format("{}i", kModes[mode].first))) to_whole = kModes[mode].second;
    }
  }

  bool flushes;
  bool saturates;
  bool stays_finite;
  bool rectifies;
  bool ties_away;
  Rounding rounding = Rounding::Nearest;
  std::optional<Fn> to_whole;
};

Num to_tf32(Num value, const Modifiers& modifiers) {
  if (!modifiers.ties_away && modifiers.rounding == Rounding::Nearest)
    return {value.emit(), round_to_tf32(value.emit(), value.value())};
  const Num nudged = value.bitcast(u32) + (modifiers.ties_away ? 0x1000 : 0);
  return select(value == value, ((nudged >> 13) << 13).bitcast(f32), value);
}

Num to_integer(Num value, DType to, bool saturates) {
  if (is_float(value.dtype()) || !saturates) return value.to(to);
  const Num sign = value.to(to).with_bits(is_signed(to) ? canonical(to, Bits{1} << (bits_of(to) - 1)) : 0);
  const Num fits = (value.to(to).to(value.dtype()) == value) & ((value.to(to) < 0) == (value < 0));
  return select(fits, value.to(to), select(value < 0, sign, !sign));
}

Num convert_one(Num value, const Type& to, const Modifiers& modifiers) {
  if (modifiers.flushes && value.dtype() == f32) value = flushed(value);
  if (modifiers.to_whole && is_float(value.dtype())) value = apply(*modifiers.to_whole, value);
  if (modifiers.rectifies) value = select(value < 0, 0, value);
  if (to.name == "e2m1x2") return to_e2m1(value.to(f32));
  if (to.name == "ue8m0x2") return to_e8m0(value.to(f32), modifiers.rounding == Rounding::Up, modifiers.stays_finite);
  if (!is_float(to.element)) return to_integer(value, to.element, modifiers.saturates);
  if (modifiers.saturates) value = apply(Fn::Min, apply(Fn::Max, value, value.like(0)), value.like(1));
  if (modifiers.stays_finite && !is_fp8(to.element) && is_float(value.dtype())) {
    const double largest = to_double(to.element, from_double(to.element, std::numeric_limits<double>::infinity()) -
                                                     (to.name == "tf32" ? 1 << 13 : 1));
    value = apply(Fn::MinNan, apply(Fn::MaxNan, value, value.like(-largest)), value.like(largest));
  }
  if (to.name == "tf32") return to_tf32(value.to(f32), modifiers);
  const Num rounded(value.emit(), round_to_float(value.emit(), value.value(), to.element, modifiers.rounding));
  return modifiers.flushes && to.element == f32 ? flushed(rounded) : rounded;
}

}  // namespace

void convert(Instruction& instruction) {
  const Type& to = instruction.type();
  if (instruction.sources() < 1 || to.element == boolean || instruction.type(1).element == boolean)
    instruction.refuse();
  const Modifiers modifiers(instruction);
  Nums lanes = read_sources(instruction);
  if (count(lanes) != to.lanes || instruction.sources() > 2) instruction.refuse();
  for (Num& lane : lanes) lane = convert_one(lane, to, modifiers);
  if (to.name == "e2m1x2") return instruction.write(lanes[0] | (lanes[1] << 4));
  to.lanes == 1 ? instruction.write(lanes[0]) : instruction.write_lanes(lanes);
}

}  // namespace tw::front::ptx
