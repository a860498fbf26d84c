#include <charconv>
#include <limits>

#include "front/triton/python/parser.hpp"

namespace tw::triton {
namespace {

/// 36 for what is no digit.
int digit_value(char c) {
  if (c >= '0' && c <= '9') return c - '0';
  return (c | 32) >= 'a' && (c | 32) <= 'z' ? (c | 32) - 'a' + 10 : 36;
}

void append_utf8(std::string& out, unsigned code) {
  constexpr unsigned kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  const int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  out += static_cast<char>(kLeads[trailing] | code >> 6 * trailing);
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

/// Decodes what follows a backslash, and removes it from `text`. As in Python, an unknown escape stays as it is.
void decode_escape(std::string_view& text, std::string& out) {
  constexpr std::string_view kLetters = "\\'\"abfnrtv";
  constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
  const auto digits = [&](int base, int most) {
    unsigned code = 0;
    for (; most > 0 && !text.empty() && digit_value(text[0]) < base; --most, text.remove_prefix(1)) {
      code = code * base + digit_value(text[0]);
    }
    append_utf8(out, code);
  };
  const char c = text[0];
  if (c >= '0' && c <= '7') return digits(8, 3);
  text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
  if (c == 'x' || c == 'u' || c == 'U') return digits(16, c == 'x' ? 2 : (c == 'u' ? 4 : 8));
  if (const std::size_t known = kLetters.find(c); known != std::string_view::npos) {
    out += kMeanings[known];
  } else if (c != '\n' && c != '\r') {
    out += {'\\', c};
  }
}

std::string decode(std::string_view text, bool is_raw, bool is_format) {
  std::string out;
  while (!text.empty()) {
    const char c = text[0];
    const bool is_doubled = is_format && (text.starts_with("{{") || text.starts_with("}}"));
    text.remove_prefix(is_doubled || text.starts_with("\r\n") ? 2 : 1);
    if (c == '\\' && !is_raw && !text.empty()) {
      decode_escape(text, out);
    } else {
      out += c == '\r' ? '\n' : c;
    }
  }
  return out;
}

std::string_view between_quotes(std::string_view token) {
  token.remove_prefix(token.find_first_of("'\""));
  const std::size_t quotes = token.size() >= 6 && token[1] == token[0] ? 3 : 1;
  return token.substr(quotes, token.size() - 2 * quotes);
}

}  // namespace

const Expr* Parser::number() {
  const Token& token = take();
  std::string text(token.text);
  std::erase(text, '_');
  const int letter = text.size() > 1 && text[0] == '0' ? text[1] | 32 : 0;
  const int base = letter == 'x' ? 16 : (letter == 'o' ? 8 : (letter == 'b' ? 2 : 10));
  if (base == 10 && (text.back() | 32) == 'j') return unsupported(token.loc, "a complex number");
  if (base == 10 && text.find_first_of(".eE") != std::string::npos) {
    Expr& real = make(Expr::Kind::Real, token.loc);
    if (std::from_chars(text.data(), text.data() + text.size(), real.real).ec != std::errc()) {
      real.real = text.find('-') != std::string::npos ? 0 : std::numeric_limits<double>::infinity();
    }
    return &real;
  }

  Expr& whole = make(Expr::Kind::Int, token.loc);
  const std::string_view digits = std::string_view(text).substr(base == 10 ? 0 : 2);
  if (digits.empty()) fail_at(token.loc, "this number has no digits");
  for (const char c : digits) {
    if (digit_value(c) >= base) fail_at(token.loc, "'{}' is no digit in base {}", c, base);
    if (__builtin_mul_overflow(whole.integer, base, &whole.integer) ||
        __builtin_add_overflow(whole.integer, digit_value(c), &whole.integer)) {
      return unsupported(token.loc, "an integer of more than 127 bits");
    }
  }
  return &whole;
}

/// Neighbours are joined.
const Expr* Parser::strings() {
  Expr& joined = make(Expr::Kind::Format, peek().loc);
  const auto add_text = [&](std::string text) {
    Expr& part = make(Expr::Kind::String, joined.loc);
    part.text = std::move(text);
    joined.operands.push_back(&part);
  };
  while (sees(Token::Kind::String) || sees(Token::Kind::FormatStart)) {
    const Token& first = take();
    const bool is_raw = has_prefix(first.text, 'r');
    if (first.kind == Token::Kind::String) add_text(decode(between_quotes(first.text), is_raw, false));
    while (first.kind == Token::Kind::FormatStart && !accept(Token::Kind::FormatEnd)) {
      const Token& part = take();
      if (part.kind == Token::Kind::Text) {
        add_text(decode(part.text, is_raw, true));
        continue;
      }
      Expr& field = make(Expr::Kind::Field, part.loc, {expressions()});
      if (!sees(Token::Kind::FieldEnd)) unexpected("'}'");
      const std::string_view suffix = take().text;
      field.text = suffix;
      // "{x = }" shows its own text first.
      if (suffix.starts_with('=')) {
        const std::size_t length = std::min(suffix.find_first_not_of("= "), suffix.size());
        add_text({part.text.data() + part.text.size(), suffix.data() + length});
      }
      joined.operands.push_back(&field);
    }
  }
  return joined.operands.size() == 1 ? joined.operands[0] : &joined;
}

}  // namespace tw::triton
