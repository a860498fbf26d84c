#pragma once

#include <array>

#include "tilewright/dtype.hpp"

namespace tw {

/// Those that kernels have: all but the complex ones.
inline constexpr std::array kAllDTypes = {boolean, i8,  i16,  i32, i64, u8,   u16, u32,
                                          u64,     f16, bf16, f32, f64, e4m3, e5m2};

constexpr bool is_signed(DType type) { return type >= i8 && type <= i64; }
constexpr bool is_unsigned(DType type) { return type >= u8 && type <= u64; }
constexpr bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(DType type) { return type >= f16 && type <= e5m2; }
constexpr bool is_complex(DType type) { return type == cf32 || type == cf64; }
constexpr bool is_fp8(DType type) { return type == e4m3 || type == e5m2; }
constexpr bool is_narrow_float(DType type) { return is_float(type) && size_of(type) < 4; }
constexpr int bits_of(DType type) { return 8 * size_of(type); }

/// The type of the parts of a complex type. Any other type is its own.
constexpr DType real_type_of(DType type) {
  if (type == cf32) return f32;
  return type == cf64 ? f64 : type;
}

constexpr DType unsigned_of_size(int bytes) {
  if (bytes == 8) return u64;
  if (bytes == 4) return u32;
  return bytes == 2 ? u16 : u8;
}

}  // namespace tw
