#pragma once

#include <cstdint>
#include <string>

#include "support/dtype.hpp"

namespace tw {

/// One value of any DType, in canonical form: signed integers sign-extended; bool 0 or 1; unsigned integers, pointers
/// and the bit patterns of floats zero-extended.
using Bits = std::uint64_t;

/// Drops what does not fit `type` and extends the rest canonically. For bool it tests the low byte.
constexpr Bits canonical(DType type, Bits raw) {
  const int spare = 64 - bits_of(type);
  if (type == boolean) return (raw & 0xFF) != 0 ? 1 : 0;
  if (is_signed(type)) return static_cast<Bits>(static_cast<std::int64_t>(raw << spare) >> spare);
  return raw << spare >> spare;
}

/// Exact, except that 64-bit integers round to nearest.
double to_double(DType type, Bits bits);

/// Converts as the IR's `cast` from f64 does.
Bits from_double(DType type, double value);

/// Converts as the IR's `cast` from i64 does.
Bits from_integer(DType type, std::int64_t value);

Bits read_scalar(DType type, const void* address);
void write_scalar(DType type, void* address, Bits bits);

/// The shortest text that reads back as the same value.
std::string format_scalar(DType type, Bits bits);

}  // namespace tw
