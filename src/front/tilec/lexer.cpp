#include "front/tilec/lexer.hpp"

#include <algorithm>

#include "front/tilec/limits.hpp"
#include "support/bits.hpp"

namespace tw::tilec {
namespace {

using Kind = Token::Kind;
constexpr std::size_t kNowhere = std::string_view::npos;

constexpr std::string_view kSinglePunctuators = "()[]{},;:?~@#.+-*/%<>=!&|^";
constexpr std::string_view kLongPunctuators[] = {"...", "<<=", ">>=", "++", "--", "->", "<<", ">>",
                                                 "<=",  ">=",  "==",  "!=", "&&", "||", "+=", "-=",
                                                 "*=",  "/=",  "%=",  "&=", "|=", "^=", "##"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_digit(c); }
bool is_newline(char c) { return c == '\n' || c == '\r'; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
bool continues_character(char c) { return (c & 0xC0) == 0x80; }

/// A preprocessing number takes in every letter and dot, and the sign of an exponent.
std::size_t number_length(std::string_view text) {
  std::size_t end = 1;
  for (; end < text.size(); ++end) {
    const char c = text[end];
    const bool is_exponent_sign = (c == '+' || c == '-') && std::string_view("eEpP").find(text[end - 1]) != kNowhere;
    if (!is_word(c) && c != '.' && !is_exponent_sign) break;
  }
  return end;
}

/// The token at the start of `text`. A quote that is never closed takes the rest of its line.
std::pair<Kind, std::size_t> scan(std::string_view text) {
  const char first = text.front();
  std::size_t end = 1;
  if (is_digit(first) || (first == '.' && text.size() > 1 && is_digit(text[1]))) {
    return {Kind::Number, number_length(text)};
  }
  if (is_word(first)) {
    while (end < text.size() && is_word(text[end])) ++end;
    return {Kind::Name, end};
  }
  if (first == '"' || first == '\'') {
    for (; end < text.size() && !is_newline(text[end]); ++end) {
      if (text[end] == first) return {first == '"' ? Kind::String : Kind::Character, end + 1};
      if (text[end] == '\\' && end + 1 < text.size()) ++end;
    }
    return {Kind::Other, end};
  }
  for (const std::string_view punctuator : kLongPunctuators) {
    if (punctuator.front() == first && text.starts_with(punctuator)) return {Kind::Punctuator, punctuator.size()};
  }
  if (kSinglePunctuators.find(first) != kNowhere) return {Kind::Punctuator, 1};
  while (end < text.size() && continues_character(text[end])) ++end;
  return {Kind::Other, end};
}

class Lexer {
 public:
  Lexer(const SourceFile& file, TextPool& pool) : text_(file.text), loc_{&file, 1, 1} {
    if (text_.size() > kMaxSourceBytes) {
      fail_at(loc_, "the source is too large: the limit is {} MiB", kMaxSourceBytes >> 20);
    }
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
      fail_at(loc_, "the file is in UTF-16; save it as UTF-8");
    }
    if (text_.starts_with("\xEF\xBB\xBF")) text_.remove_prefix(3);
    if (text_.find('\\') != kNowhere) text_ = pool.keep(join_continued_lines());
    advance(0);
  }

  Tokens run() {
    Tokens tokens;
    do {
      Token& token = tokens.emplace_back();
      token.starts_line = tokens.size() == 1;
      skip_space(token);
      token.loc = loc_;
      if (count(tokens) > kMaxTokens) fail_at(loc_, "the source is too large: the limit is {} tokens", kMaxTokens);
      if (at_ == text_.size()) {
        token.starts_line = true;
      } else {
        const auto [kind, length] = scan(text_.substr(at_));
        token.kind = kind;
        token.text = text_.substr(at_, length);
        advance(length);
      }
    } while (!tokens.back().is_end());
    return tokens;
  }

 private:
  /// Editors leave blanks after the backslash, so these are allowed.
  std::string join_continued_lines() {
    std::string joined;
    for (std::size_t at = 0; at < text_.size(); ++at) {
      std::size_t next = at + 1;
      if (text_[at] == '\\') {
        while (next < text_.size() && is_blank(text_[next])) ++next;
        if (next < text_.size() && is_newline(text_[next])) {
          at = text_.substr(next).starts_with("\r\n") ? next + 1 : next;
          joints_.push_back(joined.size());
          continue;
        }
      }
      joined += text_[at];
    }
    return joined;
  }

  void start_line() {
    ++loc_.line;
    loc_.column = 1;
  }

  void advance(std::size_t length) {
    for (const std::size_t end = at_ + length;; ++at_) {
      for (; next_joint_ < joints_.size() && joints_[next_joint_] == at_; ++next_joint_) start_line();
      if (at_ == end) return;
      if (is_newline(text_[at_]) && !text_.substr(at_).starts_with("\r\n")) {
        start_line();
      } else if (!continues_character(text_[at_])) {
        ++loc_.column;
      }
    }
  }

  void skip_space(Token& next) {
    while (at_ < text_.size()) {
      const std::string_view rest = text_.substr(at_);
      if (is_blank(rest.front()) || is_newline(rest.front())) {
        next.starts_line |= is_newline(rest.front());
        advance(1);
      } else if (rest.starts_with("//")) {
        advance(std::find_if(rest.begin(), rest.end(), is_newline) - rest.begin());
      } else if (rest.starts_with("/*")) {
        const std::size_t end = rest.find("*/", 2);
        if (end == kNowhere) fail_at(loc_, "this comment is never closed");
        advance(end + 2);
      } else {
        return;
      }
      next.follows_space = true;
    }
  }

  std::string_view text_;
  Loc loc_;
  std::size_t at_ = 0;
  std::vector<std::size_t> joints_;  ///< Where in `text_` a line was continued.
  std::size_t next_joint_ = 0;
};

}  // namespace

Tokens tokenize(const SourceFile& file, TextPool& pool) { return Lexer(file, pool).run(); }

Token::Kind classify(std::string_view text) {
  const auto [kind, length] = scan(text);
  return length == text.size() ? kind : Kind::End;
}

std::string describe(const Token& token) {
  constexpr std::size_t kShown = 60;
  if (token.is_end()) return "the end of the text";
  const auto first = static_cast<unsigned char>(token.text.front());
  if (first < ' ' || (first >= 0x7F && token.text.size() == 1)) return fmt::format("the byte {:#04x}", first);
  return fmt::format("'{}{}'", token.text.substr(0, kShown), token.text.size() > kShown ? "..." : "");
}

std::string spell(const Tokens& tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.follows_space && !text.empty()) text += ' ';
    text += token.text;
  }
  return text;
}

}  // namespace tw::tilec
