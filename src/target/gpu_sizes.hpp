// What is the same on every NVIDIA GPU.
#pragma once

namespace tw {

inline constexpr int kLaneBits = 5;
inline constexpr int kLanes = 1 << kLaneBits;
/// The most that a thread loads or stores with one instruction.
inline constexpr int kVectorBytes = 16;
inline constexpr int kRegistersPerMultiprocessor = 65536;

}  // namespace tw
