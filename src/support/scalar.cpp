#include "support/scalar.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

namespace tw {
namespace {

/// A float of 8 or 16 bits. The bit patterns have no sign.
struct NarrowFormat {
  int fraction_bits;
  int bias;
  Bits largest;
  Bits overflow;  ///< What a value beyond the largest becomes.
  Bits nan;
};

constexpr NarrowFormat format_of(DType type) {
  if (type == f16) return {10, 15, 0x7BFF, 0x7C00, 0x7E00};
  if (type == bf16) return {7, 127, 0x7F7F, 0x7F80, 0x7FC0};
  if (type == e4m3) return {3, 7, 0x7E, 0x7E, 0x7F};
  return {2, 15, 0x7B, 0x7B, 0x7F};
}

double power_of_two(int exponent) { return std::bit_cast<double>(static_cast<Bits>(exponent + 1023) << 52); }

double widen(DType type, Bits bits) {
  const NarrowFormat format = format_of(type);
  const Bits sign = Bits{1} << (bits_of(type) - 1);
  const Bits magnitude = bits & (sign - 1);
  double value = 0;
  if (magnitude > format.largest) {
    value = type != e4m3 && magnitude == format.largest + 1 ? INFINITY : NAN;
  } else {
    // Subnormals share the scale of the least normal exponent.
    const int exponent = std::max(1, static_cast<int>(magnitude >> format.fraction_bits));
    const Bits significand = magnitude - (static_cast<Bits>(exponent - 1) << format.fraction_bits);
    value = static_cast<double>(significand) * power_of_two(exponent - format.bias - format.fraction_bits);
  }
  return (bits & sign) != 0 ? -value : value;
}

Bits narrow(DType type, double value) {
  const NarrowFormat format = format_of(type);
  const Bits sign = std::signbit(value) ? Bits{1} << (bits_of(type) - 1) : 0;
  if (std::isnan(value)) return sign | format.nan;
  const double size = std::fabs(value);
  const int exponent = std::max(1, static_cast<int>(std::bit_cast<Bits>(size) >> 52) - 1023 + format.bias);
  if (exponent > static_cast<int>(format.largest >> format.fraction_bits)) return sign | format.overflow;
  // Adding 2^52 rounds to the nearest even whole number, and leaves it in the low bits.
  const double steps = size * power_of_two(format.bias + format.fraction_bits - exponent) + 0x1p52;
  const Bits significand = std::bit_cast<Bits>(steps) & 0xFFFF;
  const Bits magnitude = (static_cast<Bits>(exponent - 1) << format.fraction_bits) + significand;
  return sign | (magnitude > format.largest ? format.overflow : magnitude);
}

Bits saturate(DType type, double value) {
  if (std::isnan(value)) return 0;
  const int value_bits = bits_of(type) - (is_signed(type) ? 1 : 0);
  const Bits greatest = ~Bits{0} >> (64 - value_bits);
  if (value >= power_of_two(value_bits)) return greatest;
  if (is_unsigned(type)) return value > 0 ? static_cast<Bits>(value) : 0;
  return value <= -power_of_two(value_bits) ? ~greatest : static_cast<Bits>(static_cast<std::int64_t>(value));
}

template <class T>
Bits read_as(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void write_as(void* address, Bits bits) {
  const auto value = static_cast<T>(bits);
  std::memcpy(address, &value, sizeof value);
}

template <class... Arguments>
std::string to_text(Arguments... arguments) {
  char text[32];
  return {text, std::to_chars(text, text + sizeof text, arguments...).ptr};
}

/// The decimal of fewest digits that rounds to `bits`.
double shortest_decimal(DType type, Bits bits) {
  const double value = widen(type, bits);
  // Whole numbers are no shorter for ending in zeros, up to where exponents are written.
  if (!std::isfinite(value) || (value == std::trunc(value) && std::fabs(value) < 1e5)) return value;
  for (int digits = 0;; ++digits) {
    const std::string text = to_text(value, std::chars_format::scientific, digits);
    double decimal = 0;
    std::from_chars(text.data(), text.data() + text.size(), decimal);
    if (narrow(type, decimal) == bits) return decimal;
  }
}

}  // namespace

double to_double(DType type, Bits bits) {
  if (type == f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == f64) return std::bit_cast<double>(bits);
  if (is_float(type)) return widen(type, bits);
  return is_signed(type) ? static_cast<double>(static_cast<std::int64_t>(bits)) : static_cast<double>(bits);
}

Bits from_double(DType type, double value) {
  if (type == f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (type == f64) return std::bit_cast<Bits>(value);
  if (is_float(type)) return narrow(type, value);
  return type == boolean ? Bits{value != 0} : saturate(type, value);
}

Bits from_integer(DType type, std::int64_t value) {
  if (type == f32) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  if (is_float(type)) return from_double(type, static_cast<double>(value));
  return type == boolean ? Bits{value != 0} : canonical(type, static_cast<Bits>(value));
}

Bits read_scalar(DType type, const void* address) {
  switch (size_of(type)) {
    case 1: return canonical(type, read_as<std::uint8_t>(address));
    case 2: return canonical(type, read_as<std::uint16_t>(address));
    case 4: return canonical(type, read_as<std::uint32_t>(address));
    default: return read_as<std::uint64_t>(address);
  }
}

void write_scalar(DType type, void* address, Bits bits) {
  switch (size_of(type)) {
    case 1: return write_as<std::uint8_t>(address, bits);
    case 2: return write_as<std::uint16_t>(address, bits);
    case 4: return write_as<std::uint32_t>(address, bits);
    default: return write_as<std::uint64_t>(address, bits);
  }
}

std::string format_scalar(DType type, Bits bits) {
  if (type == boolean) return bits != 0 ? "true" : "false";
  if (is_signed(type)) return to_text(static_cast<std::int64_t>(bits));
  if (is_unsigned(type)) return to_text(bits);
  const double value = to_double(type, bits);
  if (std::isnan(value)) return "nan";
  if (type == f32) return to_text(static_cast<float>(value));
  return to_text(type == f64 ? value : shortest_decimal(type, bits));
}

}  // namespace tw
