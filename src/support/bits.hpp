#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>

namespace tw {

template <class T>
constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

template <class T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

constexpr bool is_power_of_two(std::int64_t value) { return value > 0 && (value & (value - 1)) == 0; }

/// The least n with 2^n >= value.
constexpr int ceil_log2(std::int64_t value) {
  return value <= 1 ? 0 : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value - 1)));
}

/// The least power of two that covers `extent`, within those limits.
constexpr int covering(std::int64_t extent, int least, int most) {
  return static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(extent), least, most));
}

/// A container's size as an int, which is what indices are throughout the compiler.
template <class Container>
constexpr int count(const Container& items) {
  return static_cast<int>(std::size(items));
}

}  // namespace tw
