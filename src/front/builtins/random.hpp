// Philox 4x32 (Salmon et al., 2011), with the keys, counters and conversions that Triton uses. Seeds, offsets and
// counters are integers of any type, and broadcast together; anything else is reported at the emitter's place.
#pragma once

#include <array>

#include "front/emitter.hpp"

namespace tw::front {

inline constexpr int kPhiloxRounds = 10;

using FourValues = std::array<ir::Value*, 4>;

/// Four u32 words; with 64-bit counters, the four u64 words of Philox 4x64.
FourValues philox(Emitter& emit, ir::Value* seed, const FourValues& counter, int rounds = kPhiloxRounds);

/// The same, from the two words of a key. All six are u32, or all u64.
FourValues philox_with_key(Emitter& emit, const FourValues& counter, ir::Value* key_low, ir::Value* key_high,
                           int rounds = kPhiloxRounds);

// The forms that give one value are element 0 of these, and what is not used costs nothing.
FourValues randint4x(Emitter& emit, ir::Value* seed, ir::Value* offset, int rounds = kPhiloxRounds);  ///< u32.
FourValues rand4x(Emitter& emit, ir::Value* seed, ir::Value* offset, int rounds = kPhiloxRounds);     ///< f32, [0, 1).
FourValues randn4x(Emitter& emit, ir::Value* seed, ir::Value* offset, int rounds = kPhiloxRounds);    ///< f32, normal.

/// An f32 in [0, 1) from a random word of 32 or 64 bits.
ir::Value* uniform_from_bits(Emitter& emit, ir::Value* word);

/// Two normal numbers from two uniform ones, by the Box-Muller transform.
std::array<ir::Value*, 2> normal_from_uniform(Emitter& emit, ir::Value* first, ir::Value* second);

}  // namespace tw::front
