// Narrow values travel in words, and the GPU computes on and converts two of them at once. Lowering speaks of single
// elements, so the builder keeps each one's origin, and finds the words again.
#include <algorithm>

#include "cuda/thread/builder.hpp"
#include "ir/evaluate.hpp"

namespace tw::cuda::thread {

using ir::Fn;

namespace {

bool is_half(DType type) { return type == f16 || type == bf16; }

}  // namespace

const Builder::Origin* Builder::origin_of(Operand value, Origin::Kind kind) const {
  const auto found = origins_.find(value.reg);
  return found != origins_.end() && found->second.kind == kind ? &found->second : nullptr;
}

/// The value of `type` that the f32 `wide` equals, if that is plain.
std::optional<Operand> Builder::narrow_form(Operand wide, DType type) const {
  if (wide.is_immediate()) {
    const Bits narrow = ir::evaluate({Fn::Cast, f32, type}, wide.bits);
    if (ir::evaluate({Fn::Cast, type, f32}, narrow) == wide.bits) return Operand::immediate(type, narrow);
  }
  const Origin* widened = origin_of(wide, Origin::Kind::Widened);
  return widened != nullptr && widened->a.type == type ? std::optional(widened->a) : std::nullopt;
}

/// A kernel that builds floats in a word masks a field, sets an exponent, and takes them out by a shift and a cast.
void Builder::note_bits_of_word(Fn fn, Operand first, Operand last, Operand result) {
  if (!is_integer(first.type) || size_of(first.type) != 4 || !is_integer(result.type)) return;
  if (fn == Fn::And && last.is_immediate()) origins_[result.reg] = {Origin::Kind::Masked, first, last};
  if ((fn == Fn::Or || fn == Fn::Xor) && last.is_immediate() && origin_of(first, Origin::Kind::Masked) != nullptr)
    origins_[result.reg] = {Origin::Kind::Set, first, last, fn};
  if (fn == Fn::Shr && last.is_immediate() && last.bits < 32)
    origins_[result.reg] = {.kind = Origin::Kind::Shifted, .a = first, .position = static_cast<int>(last.bits)};
  if (fn != Fn::Cast || size_of(result.type) >= 4) return;
  const Origin* shifted = origin_of(first, Origin::Kind::Shifted);
  const bool is_whole_part = shifted != nullptr && shifted->position % bits_of(result.type) == 0;
  origins_[result.reg] = {.kind = Origin::Kind::Truncated,
                          .a = is_whole_part ? shifted->a : first,
                          .position = is_whole_part ? shifted->position / bits_of(result.type) : 0};
}

/// Of bits that are Truncated or Set. Left to itself, the assembler spends an instruction on each constant.
Operand Builder::as_floats(Operand bits, DType type) {
  const Origin origin = origins_.at(bits.reg);
  const bool is_part = origin.kind == Origin::Kind::Truncated;
  Operand word = is_part ? origin.a : bits;
  if (const Origin* found = origin_of(word, Origin::Kind::Set)) {
    const Origin set = *found;
    const Origin masked = origins_.at(set.a.reg);
    const Operands in = {bitcast(masked.a, u32), bitcast(masked.b, u32), bitcast(set.b, u32)};
    word = numbered({.opcode = Opcode::MaskAndSet, .in = in, .fn = set.fn}, u32);
  }
  return is_part ? part_of(bitcast(word, u32), type, origin.position) : bitcast(word, type);
}

Operand Builder::widen(Operand value) {
  const Origin* part = origin_of(value, Origin::Kind::Part);
  if (is_fp8(value.type) && part != nullptr && (value.type == e5m2 || target_.has_fp8)) {
    const int position = part->position;
    const Operand two = part_of(part->a, u16, position / 2);
    value = part_of(numbered({.opcode = Opcode::WidenPair, .in = {two}, .type = value.type}, u32), f16, position % 2);
  }
  // A bf16 in the upper half of a word is its own f32.
  const Origin* rounded = value.type == bf16 ? origin_of(value, Origin::Kind::Rounded) : nullptr;
  const Operand wide =
      rounded != nullptr
          ? bitcast(numbered({.opcode = Opcode::CastPair, .in = {Operand::immediate(f32, 0), rounded->a}, .type = bf16},
                             u32),
                    f32)
          : numbered({.opcode = Opcode::Compute, .in = {value}, .fn = Fn::Cast}, f32);
  origins_[wide.reg] = {Origin::Kind::Widened, value};
  return wide;
}

// An f32 has more than twice the digits of these types, so one sum or product rounds as their own arithmetic does.
Operand Builder::round(Operand wide, DType type) {
  const bool has_arithmetic = type == f16 || (type == bf16 && target_.has_sm90_basics);
  if (const std::optional<Operand> same = is_half(type) ? narrow_form(wide, type) : std::nullopt) return *same;
  if (const Origin* made = origin_of(wide, Origin::Kind::Arithmetic); made != nullptr && has_arithmetic) {
    const std::optional<Operand> a = narrow_form(made->a, type);
    const std::optional<Operand> b = narrow_form(made->b, type);
    if (a && b) return compute_halves(made->fn, *a, *b);
  }
  const Operand narrow = numbered({.opcode = Opcode::Compute, .in = {wide}, .fn = Fn::Cast}, type);
  origins_[narrow.reg] = {Origin::Kind::Rounded, wide};
  return narrow;
}

Operand Builder::compute_halves(Fn fn, Operand a, Operand b) {
  const Origin* left = origin_of(a, Origin::Kind::Part);
  const Origin* right = origin_of(b, Origin::Kind::Part);
  const bool are_level = left != nullptr && right != nullptr && left->position == right->position;
  Operand result;
  if (are_level || (left != nullptr && b.is_immediate()) || (right != nullptr && a.is_immediate())) {
    const int position = (left != nullptr ? left : right)->position;
    const Operands words = {left != nullptr ? left->a : pack({a, a}), right != nullptr ? right->a : pack({b, b})};
    result = part_of(numbered({.opcode = Opcode::ComputePair, .in = words, .fn = fn, .type = a.type}, u32), a.type,
                     position);
  } else {
    result = numbered({.opcode = Opcode::Compute, .in = {a, b}, .fn = fn}, a.type);
  }
  computed_halves_[result.reg] = {Origin::Kind::Arithmetic, a, b, fn};
  return result;
}

/// The word of two halves that were computed alike, though not from the same words: one scale may serve both.
std::optional<Operand> Builder::compute_together(Operand low, Operand high) {
  if (!computed_halves_.contains(low.reg) || !computed_halves_.contains(high.reg)) return std::nullopt;
  const Origin first = computed_halves_.at(low.reg);
  const Origin second = computed_halves_.at(high.reg);
  if (first.fn != second.fn) return std::nullopt;
  const Key key = {kPairKey, static_cast<Bits>(low.reg), static_cast<Bits>(high.reg)};
  if (recall(key) == nullptr) {
    const Operands words = {pack({first.a, second.a}), pack({first.b, second.b})};
    remember(key, numbered({.opcode = Opcode::ComputePair, .in = words, .fn = first.fn, .type = low.type}, u32));
  }
  return *recall(key);
}

Operand Builder::part_of(Operand word, DType part, int position) {
  const auto key = [&](int at) {
    return Key{kPartKey, static_cast<Bits>(word.reg), static_cast<Bits>(part), static_cast<Bits>(at)};
  };
  if (recall(key(position)) == nullptr) {
    const Operands parts = unpack(word, part);
    for (int i = 0; i < count(parts); ++i) remember(key(i), parts[i]);
  }
  return *recall(key(position));
}

/// The word that `parts` were unpacked from, or the instructions that make two of them at a time.
std::optional<Operand> Builder::repack(const Operands& parts) {
  std::vector<Origin> origins;
  for (const Operand& part : parts) {
    const auto found = origins_.find(part.reg);
    if (found == origins_.end() || (!origins.empty() && found->second.kind != origins[0].kind)) return std::nullopt;
    origins.push_back(found->second);
  }
  const DType type = parts[0].type;
  const Origin& first = origins[0];
  if (first.kind == Origin::Kind::Part) {
    for (int i = 0; i < count(origins); ++i) {
      if (origins[i].a != first.a || origins[i].position != i) return std::nullopt;
    }
    return size_of(first.a.type) == count(parts) * size_of(type) ? std::optional(first.a) : std::nullopt;
  }
  const auto round_pair = [&](int i, DType word) {
    return numbered({.opcode = Opcode::CastPair, .in = {origins[i].a, origins[i + 1].a}, .type = type}, word);
  };
  if (first.kind == Origin::Kind::Rounded && type == f16 && target_.has_fp8) {
    for (const DType narrow : {e4m3, e5m2}) {
      const std::optional<Operand> low = narrow_form(first.a, narrow);
      const std::optional<Operand> high = narrow_form(origins[1].a, narrow);
      if (low && high) return numbered({.opcode = Opcode::WidenPair, .in = {pack({*low, *high})}, .type = narrow}, u32);
    }
  }
  if (first.kind == Origin::Kind::Rounded && is_half(type)) return round_pair(0, u32);
  if (first.kind != Origin::Kind::Rounded || !target_.has_fp8) return std::nullopt;
  return count(parts) == 2 ? round_pair(0, u16) : pack({round_pair(0, u16), round_pair(2, u16)});
}

Operand Builder::pack(const Operands& parts) {
  const int part_bits = bits_of(parts[0].type);
  const DType word = unsigned_of_size(count(parts) * part_bits / 8);
  if (count(parts) == 1) return bitcast(parts[0], word);
  if (std::ranges::all_of(parts, &Operand::is_immediate)) {
    Bits bits = 0;
    for (int i = 0; i < count(parts); ++i)
      bits |= canonical(unsigned_of_size(part_bits / 8), parts[i].bits) << i * part_bits;
    return Operand::immediate(word, bits);
  }
  if (const std::optional<Operand> known = repack(parts)) return *known;
  if (const std::optional<Operand> both = count(parts) == 2 ? compute_together(parts[0], parts[1]) : std::nullopt)
    return *both;
  return numbered({.opcode = Opcode::Pack, .in = parts}, word);
}

Operands Builder::unpack(Operand word, DType part) {
  const int number = size_of(word.type) / size_of(part);
  if (number == 1) return {bitcast(word, part)};
  Operands parts = fresh(part, number);
  for (int i = 0; i < number && !word.is_immediate(); ++i)
    origins_[parts[i].reg] = {.kind = Origin::Kind::Part, .a = word, .position = i};
  emit({.opcode = Opcode::Unpack, .out = parts, .in = {word}});
  return parts;
}

}  // namespace tw::cuda::thread
