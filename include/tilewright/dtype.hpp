#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tilewright/export.hpp"

namespace tw {

/// The type of a tensor's elements. A complex element is its real part and then its imaginary part. The library's
/// operators take complex tensors where they say so; kernels do not.
enum class DType : std::uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F16,
  BF16,
  F32,
  F64,
  E4M3,
  E5M2,
  CF32,
  CF64
};

inline constexpr DType boolean = DType::Bool;
inline constexpr DType i8 = DType::I8, i16 = DType::I16, i32 = DType::I32, i64 = DType::I64;
inline constexpr DType u8 = DType::U8, u16 = DType::U16, u32 = DType::U32, u64 = DType::U64;
inline constexpr DType f16 = DType::F16, bf16 = DType::BF16, f32 = DType::F32, f64 = DType::F64;
inline constexpr DType e4m3 = DType::E4M3, e5m2 = DType::E5M2;
inline constexpr DType cf32 = DType::CF32, cf64 = DType::CF64;

/// Bytes that one element takes in memory.
constexpr int size_of(DType type) {
  if (type == cf64) return 16;
  if (type == i64 || type == u64 || type == f64 || type == cf32) return 8;
  if (type == i32 || type == u32 || type == f32) return 4;
  return type == i16 || type == u16 || type == f16 || type == bf16 ? 2 : 1;
}

/// "bool", "i8", ..., "cf64".
TW_API std::string_view name_of(DType type);

/// Reads what `name_of` writes, and the spellings `s8` to `s64`, `fe4m3` and `fe5m2`.
TW_API std::optional<DType> parse_dtype(std::string_view name);

}  // namespace tw
