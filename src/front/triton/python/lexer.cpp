#include "front/triton/python/lexer.hpp"

#include "front/triton/limits.hpp"
#include "support/bits.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Token::Kind;

constexpr int kTabWidth = 8;

/// Longer ones come before their beginnings.
constexpr std::string_view kLongSymbols[] = {"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>",
                                             "<<",  "<=",  ">=",  "==",  "!=",  "->", ":=", "+=",
                                             "-=",  "*=",  "/=",  "%=",  "&=",  "|=", "^=", "@="};
constexpr std::string_view kShortSymbols = "+-*/%@&|^~<>()[]{},:;.=";
constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_name_part(char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z') || (c & 0x80) != 0; }

bool is_string_prefix(std::string_view name) {
  return name.size() <= 2 && name.find_first_not_of("rRbBfFuUtT") == std::string_view::npos;
}

class Lexer {
 public:
  explicit Lexer(const SourceFile& file) : text_(file.text), loc_{&file, 1, 1} {
    if (text_.size() > kMaxSourceBytes) fail_at(loc_, "the file is too long: the limit is {} bytes", kMaxSourceBytes);
    if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) fail_at(loc_, "save the file as UTF-8");
  }

  std::vector<Token> run() {
    while (start_line()) {
      for (skip_space(); !at_end() && !is_line_end(peek()); skip_space()) token();
      if (!open_.empty()) fail_at(open_.back().loc, "this '{}' is never closed", open_.back().text);
      add(Kind::Newline, mark());
    }
    for (; indents_.size() > 1; indents_.pop_back()) add(Kind::Dedent, mark());
    add(Kind::End, mark());
    return std::move(tokens_);
  }

 private:
  struct Mark {
    std::size_t at;
    Loc loc;
  };

  Mark mark() const { return {at_, loc_}; }
  bool at_end() const { return at_ >= text_.size(); }
  char peek(int ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool sees(std::string_view wanted) const { return text_.substr(at_).starts_with(wanted); }

  void advance(std::size_t bytes = 1) {
    for (; bytes > 0 && !at_end(); --bytes) {
      const char c = text_[at_++];
      if (c == '\n' || (c == '\r' && peek() != '\n')) {
        loc_ = {loc_.file, loc_.line + 1, 1};
      } else if ((c & 0xC0) != 0x80) {
        ++loc_.column;
      }
    }
  }

  void skip_backslash_and_next() { advance(sees("\\\r\n") ? 3 : 2); }

  void add(Kind kind, const Mark& start) {
    if (count(tokens_) >= kMaxTokens) fail_at(start.loc, "the file is too long: the limit is {} tokens", kMaxTokens);
    tokens_.push_back({kind, text_.substr(start.at, at_ - start.at), start.loc});
  }

  /// Within brackets, the end of a line is space too.
  void skip_space() {
    while (!at_end()) {
      if (peek() == '#') {
        while (!at_end() && !is_line_end(peek())) advance();
      } else if (peek() == '\\' && is_line_end(peek(1))) {
        skip_backslash_and_next();
      } else if (peek() == ' ' || peek() == '\t' || peek() == '\f' || (is_line_end(peek()) && !open_.empty())) {
        advance();
      } else {
        return;
      }
    }
  }

  /// Moves to the first token of the next line that has one, if there is such a line.
  bool start_line() {
    int width = 0;
    for (; !at_end(); advance()) {
      if (peek() == '#') skip_space();
      if (peek() == ' ') {
        ++width;
      } else if (peek() == '\t') {
        width = round_up(width + 1, kTabWidth);
      } else if (is_line_end(peek()) || peek() == '\f') {
        width = 0;
      } else {
        break;
      }
    }
    if (at_end()) return false;
    if (width > indents_.back()) {
      indents_.push_back(width);
      add(Kind::Indent, mark());
    }
    for (; width < indents_.back(); indents_.pop_back()) add(Kind::Dedent, mark());
    if (width != indents_.back()) fail_at(loc_, "this indentation matches no enclosing block");
    return true;
  }

  void token() {
    const Mark start = mark();
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number(start);
    while (is_name_part(peek())) advance();
    if (is_quote(peek()) && is_string_prefix(text_.substr(start.at, at_ - start.at))) return string(start);
    if (at_ > start.at) return add(Kind::Name, start);
    symbol(start);
  }

  /// It ends where Python's does, so that `1if x else 2` is read. The parser checks the digits.
  void number(const Mark& start) {
    const auto digits = [&] {
      while (is_digit(peek()) || peek() == '_') advance();
    };
    if (peek() == '0' && std::string_view("xXoObB").find(peek(1)) != std::string_view::npos) {
      while (is_name_part(peek())) advance();
      return add(Kind::Number, start);
    }
    digits();
    if (peek() == '.') {
      advance();
      digits();
    }
    const int sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() | 32) == 'e' && is_digit(peek(1 + sign))) {
      advance(1 + sign);
      digits();
    }
    if ((peek() | 32) == 'j') advance();
    add(Kind::Number, start);
  }

  void symbol(const Mark& start) {
    for (const std::string_view symbol : kLongSymbols) {
      if (!sees(symbol)) continue;
      advance(symbol.size());
      return add(Kind::Symbol, start);
    }
    const char c = peek();
    if (kShortSymbols.find(c) == std::string_view::npos) {
      if (c > ' ' && c < 127) fail_at(loc_, "unexpected character '{}'", c);
      fail_at(loc_, "unexpected byte {:#04x}; is this a text file?", static_cast<int>(c));
    }
    advance();
    add(Kind::Symbol, start);
    if (kOpeners.find(c) != std::string_view::npos) open_.push_back(tokens_.back());
    if (const std::size_t which = kClosers.find(c); which != std::string_view::npos) {
      if (open_.empty() || open_.back().text[0] != kOpeners[which]) fail_at(start.loc, "this '{}' closes nothing", c);
      open_.pop_back();
    }
  }

  void string(const Mark& start) {
    const std::string_view prefix = text_.substr(start.at, at_ - start.at);
    const std::string_view quote = text_.substr(at_, peek(1) == peek() && peek(2) == peek() ? 3 : 1);
    const bool is_format = has_prefix(prefix, 'f') || has_prefix(prefix, 't');
    advance(quote.size());
    if (is_format) add(Kind::FormatStart, start);
    Mark piece = mark();
    while (!sees(quote)) {
      if (at_end() || (quote.size() == 1 && is_line_end(peek()))) fail_at(start.loc, "this string is never closed");
      if (is_format && sees("\\N{") && !has_prefix(prefix, 'r')) {
        advance(3);
      } else if (peek() == '\\' && !(is_format && peek(1) == '{')) {
        skip_backslash_and_next();
      } else if (is_format && peek() == '{' && peek(1) != '{') {
        add(Kind::Text, piece);
        field();
        piece = mark();
      } else {
        advance(is_format && peek() == '{' ? 2 : 1);
      }
    }
    if (is_format) add(Kind::Text, piece);
    advance(quote.size());
    add(is_format ? Kind::FormatEnd : Kind::String, start);
  }

  void field() {
    const Nesting nesting(loc_);
    const Mark start = mark();
    const auto require_more = [&] {
      if (at_end()) fail_at(start.loc, "this field of an f-string is never closed");
    };
    advance();
    add(Kind::FieldStart, start);
    open_.push_back(tokens_.back());
    const std::size_t depth = open_.size();
    for (skip_space();; skip_space()) {
      require_more();
      const bool ends = peek() == '}' || peek() == ':' || ((peek() == '!' || peek() == '=') && peek(1) != '=');
      if (ends && open_.size() == depth) break;
      token();
    }
    const Mark suffix = mark();
    const int kept = count(tokens_);
    while (peek() != '}') {
      require_more();
      peek() == '{' ? field() : advance();
    }
    tokens_.resize(kept);
    add(Kind::FieldEnd, suffix);
    advance();
    open_.pop_back();
  }

  std::string_view text_;
  std::size_t at_ = 0;
  Loc loc_;
  std::vector<Token> tokens_;
  std::vector<Token> open_;  ///< Brackets that are not closed yet.
  std::vector<int> indents_ = {0};
};

}  // namespace

std::vector<Token> tokenize(const SourceFile& file) { return Lexer(file).run(); }

bool has_prefix(std::string_view token, char letter) {
  for (const char c : token) {
    if (is_quote(c)) break;
    if ((c | 32) == letter) return true;
  }
  return false;
}

}  // namespace tw::triton
