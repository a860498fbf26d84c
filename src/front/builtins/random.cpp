#include "front/builtins/random.hpp"

#include <numbers>

#include "front/builtins/arrange.hpp"
#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

using ir::Fn;
using ir::Value;

constexpr int kMostRounds = 64;

struct PhiloxConstants {
  std::array<Bits, 2> multipliers;
  std::array<Bits, 2> key_steps;
};

constexpr PhiloxConstants kFor32Bits{{0xD2511F53, 0xCD9E8D57}, {0x9E3779B9, 0xBB67AE85}};
constexpr PhiloxConstants kFor64Bits{{0xD2E7470EE14C6C93, 0xCA5A826395121157},
                                     {0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B}};

Num integer(Emitter& emit, Value* value) {
  if (value->type.is_pointer() || !is_integer(value->type.dtype)) {
    fail_at(emit.loc(), "random numbers are made from integers, not from {}", ir::to_string(value->type));
  }
  return {emit, value};
}

DType word_for(Num counter) { return size_of(counter.dtype()) == 8 ? u64 : u32; }

using Generator = FourValues (*)(Emitter&, Value*, Value*, int);

int rounds_of(const Call& call, int index) {
  return call.has(index) ? call.constant(index, 0, kMostRounds) : kPhiloxRounds;
}

Value* stacked(Emitter& emit, const FourValues& values) { return stack(emit, {values.begin(), values.end()}); }

template <Generator kGenerator, bool kAllFour>
Value* build_random(const Call& call) {
  const FourValues values = kGenerator(call.emit, call.integer(0), call.integer(1), rounds_of(call, 2));
  return kAllFour ? stacked(call.emit, values) : values[0];
}

Value* build_philox(const Call& call) {
  const FourValues counter = {call.integer(1), call.integer(2), call.integer(3), call.integer(4)};
  return stacked(call.emit, philox(call.emit, call.integer(0), counter, rounds_of(call, 5)));
}

}  // namespace

FourValues philox_with_key(Emitter& emit, const FourValues& counter, Value* key_low, Value* key_high, int rounds) {
  const DType word = word_for(integer(emit, counter[0]));
  const PhiloxConstants& constants = word == u64 ? kFor64Bits : kFor32Bits;
  ir::Values inputs = {counter[0], counter[1], counter[2], counter[3], key_low, key_high};
  for (Value*& input : inputs) input = integer(emit, input).to(word).value();
  Nums state;
  for (Value* input : emit.broadcast_together(inputs)) state.emplace_back(emit, input);
  for (int round = 0; round < rounds; ++round) {
    const Num first = state[0].with_bits(constants.multipliers[0]);
    const Num second = state[0].with_bits(constants.multipliers[1]);
    state = {apply(Fn::MulHi, state[2], second) ^ state[1] ^ state[4],
             state[2] * second,
             apply(Fn::MulHi, state[0], first) ^ state[3] ^ state[5],
             state[0] * first,
             state[4] + state[4].with_bits(constants.key_steps[0]),
             state[5] + state[5].with_bits(constants.key_steps[1])};
  }
  return {state[0].value(), state[1].value(), state[2].value(), state[3].value()};
}

FourValues philox(Emitter& emit, Value* seed, const FourValues& counter, int rounds) {
  const Num key = integer(emit, seed).to(u64);
  const Num high = word_for(integer(emit, counter[0])) == u64 ? key.like(0) : key >> 32;
  return philox_with_key(emit, counter, key.value(), high.value(), rounds);
}

FourValues randint4x(Emitter& emit, Value* seed, Value* offset, int rounds) {
  const Num place = integer(emit, offset);
  Value* zero = emit.integer({u32}, 0);
  Value* high = word_for(place) == u64 ? (place >> 32).to(u32).value() : zero;
  return philox(emit, seed, {place.to(u32).value(), high, zero, zero}, rounds);
}

FourValues rand4x(Emitter& emit, Value* seed, Value* offset, int rounds) {
  FourValues values = randint4x(emit, seed, offset, rounds);
  for (Value*& value : values) value = uniform_from_bits(emit, value);
  return values;
}

FourValues randn4x(Emitter& emit, Value* seed, Value* offset, int rounds) {
  const FourValues uniform = rand4x(emit, seed, offset, rounds);
  const auto [first, second] = normal_from_uniform(emit, uniform[0], uniform[1]);
  const auto [third, fourth] = normal_from_uniform(emit, uniform[2], uniform[3]);
  return {first, second, third, fourth};
}

Value* uniform_from_bits(Emitter& emit, Value* word) {
  const Num given = integer(emit, word);
  const bool is_long = word_for(given) == u64;
  const Num bits = given.to(is_long ? i64 : i32);
  // The greatest f32 that keeps the greatest integer below 1.
  const double scale = is_long ? 1.0842020432385337e-19 : 4.6566127342e-10;
  return (select(bits < 0, !bits, bits).to(f32) * scale).value();
}

std::array<Value*, 2> normal_from_uniform(Emitter& emit, Value* first, Value* second) {
  const ir::Values both = emit.broadcast_together({emit.cast(first, f32), emit.cast(second, f32)});
  const Num size(emit, both[0]);
  const Num radius = apply(Fn::Sqrt, -2 * apply(Fn::LogExact, apply(Fn::Max, size, size.like(1e-7))));
  const Num angle = 2 * std::numbers::pi * Num(emit, both[1]);
  return {(radius * apply(Fn::Cos, angle)).value(), (radius * apply(Fn::Sin, angle)).value()};
}

void add_random_numbers(Table& table) {
  using enum Takes;
  table.insert(table.end(), {
                                {"randint", Raw, 2, 3, build_random<randint4x, false>},
                                {"randint4x", Raw, 2, 3, build_random<randint4x, true>},
                                {"rand", Raw, 2, 3, build_random<rand4x, false>},
                                {"rand4x", Raw, 2, 3, build_random<rand4x, true>},
                                {"randn", Raw, 2, 3, build_random<randn4x, false>},
                                {"randn4x", Raw, 2, 3, build_random<randn4x, true>},
                                {"philox", Raw, 5, 6, build_philox},
                            });
}

}  // namespace tw::front
