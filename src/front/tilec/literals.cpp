#include "front/tilec/literals.hpp"

#include <bit>
#include <charconv>

namespace tw::tilec {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

[[noreturn]] void malformed(const Token& token) {
  if (token.text.find("...") != kNowhere) {
    fail_at(token.loc, "{} is a malformed number; a range needs a space before its dots", describe(token));
  }
  fail_at(token.loc, "{} is a malformed number", describe(token));
}

/// Unlike strtod, from_chars ignores the host program's locale.
template <class Float, class Word>
Bits read_float_bits(const Token& token, std::string_view digits, bool is_hex) {
  Float value = 0;
  const auto format = is_hex ? std::chars_format::hex : std::chars_format::general;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, format);
  if (digits.empty() || end != digits.end()) malformed(token);
  if (error == std::errc()) return std::bit_cast<Word>(value);
  if (digits.find('-') != kNowhere) return 0;
  fail_at(token.loc, "{} is too large for a {}", describe(token), sizeof(Float) == 4 ? "float" : "double");
}

Literal read_float(const Token& token, std::string_view digits, bool is_hex) {
  if (is_hex && digits.find('p') == kNowhere) malformed(token);
  const bool is_single = digits.ends_with('f');
  if (is_single || digits.ends_with('l')) digits.remove_suffix(1);
  if (is_single) return {f32, read_float_bits<float, std::uint32_t>(token, digits, is_hex)};
  return {f64, read_float_bits<double, std::uint64_t>(token, digits, is_hex)};
}

Literal read_integer(const Token& token, std::string_view digits, int base) {
  Bits value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  std::string_view suffix(end, digits.end());
  const bool is_unsigned = suffix.starts_with('u') || suffix.ends_with('u');
  if (is_unsigned) suffix = suffix.substr(suffix.starts_with('u') ? 1 : 0, suffix.size() - 1);
  if (end == digits.begin() || (!suffix.empty() && suffix != "l" && suffix != "ll")) malformed(token);
  if (error != std::errc()) fail_at(token.loc, "{} does not fit 64 bits", describe(token));

  if (suffix.empty() && !is_unsigned && value >> 31 == 0) return {i32, value};
  if (suffix.empty() && (is_unsigned || base != 10) && value >> 32 == 0) return {u32, value};
  return {is_unsigned || value >> 63 != 0 ? u64 : i64, value};
}

/// Takes one byte, or one escape, from the start of `text`, which is part of `token`.
char take_byte(const Token& token, std::string_view& text) {
  constexpr std::string_view kEscapes = "abfnrtv\\'\"?";
  constexpr std::string_view kEscaped = "\a\b\f\n\r\t\v\\'\"?";
  const std::string_view start = text;
  text.remove_prefix(start[0] == '\\' ? 2 : 1);
  if (start[0] != '\\') return start[0];
  if (kEscapes.find(start[1]) != kNowhere) return kEscaped[kEscapes.find(start[1])];
  const bool is_hex = start[1] == 'x';
  const std::string_view digits = is_hex ? text : start.substr(1, 3);
  std::uint8_t byte = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), byte, is_hex ? 16 : 8);
  if (error != std::errc()) fail_at(token.loc, "an escape must stand for one byte");
  text = {end, start.end()};
  return static_cast<char>(byte);
}

Literal read_character(const Token& token) {
  const std::string bytes = read_string(token);
  if (bytes.size() != 1) fail_at(token.loc, "a character literal must hold one byte");
  return {i32, canonical(i8, static_cast<Bits>(bytes[0]))};
}

}  // namespace

std::string read_string(const Token& token) {
  std::string bytes;
  for (std::string_view rest = token.text.substr(1, token.text.size() - 2); !rest.empty();) {
    bytes += take_byte(token, rest);
  }
  return bytes;
}

Literal read_literal(const Token& token) {
  if (token.kind == Token::Kind::Character) return read_character(token);
  std::string lowered(token.text);
  for (char& c : lowered) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  const std::string_view text = lowered;
  if (text.starts_with("0x")) {
    const bool is_float = text.find_first_of(".p") != kNowhere;
    return is_float ? read_float(token, text.substr(2), true) : read_integer(token, text.substr(2), 16);
  }
  if (text.starts_with("0b")) return read_integer(token, text.substr(2), 2);
  if (text.find_first_of(".e") != kNowhere) return read_float(token, text, false);
  return read_integer(token, text, text.starts_with('0') ? 8 : 10);
}

}  // namespace tw::tilec
