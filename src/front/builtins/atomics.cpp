#include "front/builtins/atomics.hpp"

#include <utility>

#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::AtomicKind;
using ir::Value;

void check_pointee(const Call& call, AtomicKind kind) {
  const ir::Type& pointer = call.arguments[0]->type;
  if (!pointer.is_pointer()) call.refuse(0, "a pointer");
  const ir::Type element = pointer.pointee();
  const bool is_wide = size_of(element.storage()) >= 4;
  const bool is_half = !element.is_pointer() && (element.dtype == f16 || element.dtype == bf16);
  if (kind == AtomicKind::Exchange || kind == AtomicKind::CompareExchange) {
    if (size_of(element.storage()) < 2) call.refuse(0, "a pointer to 16, 32 or 64 bits");
  } else if (kind == AtomicKind::Add || kind == AtomicKind::Min || kind == AtomicKind::Max) {
    if (element.is_pointer() || !(is_wide || is_half)) {
      call.refuse(0, "a pointer to a float of 16 bits or more, or an integer of 32 or more");
    }
  } else if (element.is_pointer() || !is_wide || is_float(element.dtype)) {
    call.refuse(0, "a pointer to an integer of 32 or 64 bits");
  }
}

Value* as_element(const Call& call, int index) {
  const ir::Type element = call.arguments[0]->type.pointee().with_shape({});
  if (!element.is_pointer()) return call.emit.cast(call.number(index), element.dtype);
  if (call.arguments[index]->type.with_shape({}) != element) call.refuse(index, call.dialect.spell(element));
  return call.arguments[index];
}

/// As signed integers, floats without a sign bit are in order; as unsigned ones, those with it are in reverse order.
/// A NaN operand changes nothing: in its place goes the integer that always loses.
Value* float_extremum(Emitter& emit, ir::Attrs attrs, Value* pointer, Num value, Num mask) {
  const bool is_max = attrs.atomic == AtomicKind::Max;
  const DType word = value.dtype() == f64 ? i64 : i32;
  const DType unsigned_word = unsigned_of_size(size_of(word));
  const Num written = value.bitcast(word);
  const Bits sign = Bits{1} << (bits_of(word) - 1);
  const Num bits = select(value != value, written.with_bits(is_max ? sign : sign - 1), written);
  const Num is_negative = (value == value) & (written < 0);
  const Num from_positive(
      emit, emit.atomic(attrs, emit.bitcast(pointer, word, 1), bits.value(), (mask & !is_negative).value()));
  attrs.atomic = is_max ? AtomicKind::Min : AtomicKind::Max;
  const Num from_negative(emit, emit.atomic(attrs, emit.bitcast(pointer, unsigned_word, 1),
                                            bits.bitcast(unsigned_word).value(), (mask & is_negative).value()));
  return (from_positive | from_negative.bitcast(word)).bitcast(value.dtype()).value();
}

/// Of 16 bits, a GPU can only add, or compare and swap. So each element swaps until it has seen what it replaces.
/// `operands` are the pointer, the value, the mask, and perhaps what is expected.
Value* update_16_bits(Emitter& emit, ir::Attrs attrs, const ir::Values& operands) {
  const AtomicKind kind = std::exchange(attrs.atomic, AtomicKind::CompareExchange);
  const Num value(emit, operands[1]);
  Value* pointer = emit.bitcast(operands[0], u16, 1);
  const auto swap = [&](Num expected, Num replacement, Num mask) {
    return Num(emit, emit.atomic(attrs, pointer, replacement.bitcast(u16).value(), mask.value(), expected.value()));
  };
  const Num mask(emit, operands[2]);
  if (kind == AtomicKind::CompareExchange)
    return swap(Num(emit, operands[3]).bitcast(u16), value, mask).bitcast(value.dtype()).value();

  const auto attempt = [&](const Nums& state) {
    const Num guess = state[0];
    const Num is_pending = state[1];
    Num replacement = value;
    if (kind != AtomicKind::Exchange) {
      const Num held = guess.bitcast(value.dtype());
      const Num beats = kind == AtomicKind::Max ? value.to(f32) > held.to(f32) : value.to(f32) < held.to(f32);
      replacement = select(beats, value, held);
    }
    const Num seen = swap(guess, replacement, is_pending);
    return Nums{select(is_pending, seen, guess), is_pending & (seen != guess)};
  };
  const Nums last = iterate(
      {value.bitcast(u16).like(0), mask}, [](const Nums& state) { return state[1]; }, attempt);
  return last[0].bitcast(value.dtype()).value();
}

/// (pointer, [expected,] value[, mask]).
Value* build_atomic(const Call& call, AtomicKind kind) {
  Emitter& emit = call.emit;
  check_pointee(call, kind);
  const int mask_index = call.builtin.least_arguments;
  Value* mask = call.has(mask_index) ? emit.truth(call.arguments[mask_index]) : emit.integer({boolean}, 1);
  ir::Values operands = {call.arguments[0], as_element(call, mask_index - 1), mask};
  if (kind == AtomicKind::CompareExchange) operands.push_back(as_element(call, 1));
  if (call.builtin.fn == ir::Fn::Sub) operands[1] = emit.apply(ir::Fn::Neg, {operands[1]});
  operands = emit.broadcast_together(operands);

  // A scalar atomic may guard a lock, so it orders the program's other accesses.
  const ir::MemoryOrder usual =
      operands[0]->type.is_scalar() ? ir::MemoryOrder::AcquireRelease : ir::MemoryOrder::Relaxed;
  const ir::Attrs attrs{.atomic = kind, .memory_order = call.order.value_or(usual), .scope = call.scope};
  if (kind != AtomicKind::Add && size_of(operands[1]->type.storage()) == 2)
    return update_16_bits(emit, attrs, operands);
  if ((kind == AtomicKind::Min || kind == AtomicKind::Max) && is_float(operands[1]->type.dtype)) {
    return float_extremum(emit, attrs, operands[0], {emit, operands[1]}, {emit, operands[2]});
  }
  return emit.atomic(attrs, operands[0], operands[1], operands[2], operands.size() > 3 ? operands[3] : nullptr);
}

template <AtomicKind kKind>
Builtin atomic(std::string_view name, ir::Fn fn = ir::Fn::Add) {
  const int arguments = kKind == AtomicKind::CompareExchange ? 3 : 2;
  return {name, Takes::Raw, arguments, arguments + 1, [](const Call& call) { return build_atomic(call, kKind); }, fn};
}

}  // namespace

ir::MemoryOrder memory_order_named(const Emitter& emit, std::string_view word) {
  if (word == "relaxed") return ir::MemoryOrder::Relaxed;
  if (word == "acquire") return ir::MemoryOrder::Acquire;
  if (word == "release") return ir::MemoryOrder::Release;
  if (word == "acq_rel") return ir::MemoryOrder::AcquireRelease;
  fail_at(emit.loc(), "'{}' is no memory order: they are relaxed, acquire, release and acq_rel", word);
}

ir::MemoryScope memory_scope_named(const Emitter& emit, std::string_view word) {
  if (word == "cta") return ir::MemoryScope::Program;
  if (word == "gpu") return ir::MemoryScope::Device;
  if (word == "sys") return ir::MemoryScope::System;
  fail_at(emit.loc(), "'{}' is no scope: they are cta, gpu and sys", word);
}

void add_atomics(Table& table) {
  table.insert(table.end(), {
                                atomic<AtomicKind::Add>("atomic_add"),
                                atomic<AtomicKind::Add>("atomic_sub", ir::Fn::Sub),
                                atomic<AtomicKind::Min>("atomic_min"),
                                atomic<AtomicKind::Max>("atomic_max"),
                                atomic<AtomicKind::And>("atomic_and"),
                                atomic<AtomicKind::Or>("atomic_or"),
                                atomic<AtomicKind::Xor>("atomic_xor"),
                                atomic<AtomicKind::Exchange>("atomic_xchg"),
                                atomic<AtomicKind::CompareExchange>("atomic_cas"),
                            });
}

}  // namespace tw::front
