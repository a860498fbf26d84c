#include "front/triton/python/parser.hpp"

#include <algorithm>

namespace tw::triton {

bool is_keyword(std::string_view name) {
  constexpr std::string_view kKeywords[] = {"False",  "None",   "True",    "and",      "as",       "assert", "async",
                                            "await",  "break",  "class",   "continue", "def",      "del",    "elif",
                                            "else",   "except", "finally", "for",      "from",     "global", "if",
                                            "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
                                            "pass",   "raise",  "return",  "try",      "while",    "with",   "yield"};
  return std::binary_search(std::begin(kKeywords), std::end(kKeywords), name);
}

bool Parser::sees(std::string_view text, int ahead) const {
  const Token& token = peek(ahead);
  return (token.kind == Token::Kind::Name || token.kind == Token::Kind::Symbol) && token.text == text;
}

bool Parser::accept(std::string_view text) {
  if (!sees(text)) return false;
  take();
  return true;
}

bool Parser::accept(Token::Kind kind) {
  if (!sees(kind)) return false;
  take();
  return true;
}

void Parser::expect(std::string_view text) {
  if (!accept(text)) unexpected(fmt::format("'{}'", text));
}

std::string_view Parser::identifier() {
  if (!sees(Token::Kind::Name) || is_keyword(peek().text)) unexpected("a name");
  return take().text;
}

void Parser::unexpected(std::string_view wanted) const {
  const Token& token = peek();
  if (token.kind == Token::Kind::Indent) fail_at(token.loc, "unexpected indentation");
  if (token.kind >= Token::Kind::Newline) fail_at(token.loc, "expected {} before the end of the line", wanted);
  constexpr std::size_t kShown = 40;
  fail_at(token.loc, "expected {}, not '{}'", wanted, token.text.substr(0, kShown));
}

std::shared_ptr<const Tree> parse_module(SourceFile source) {
  auto tree = std::make_shared<Tree>();
  tree->file = std::make_shared<const SourceFile>(std::move(source));
  Parser(*tree).parse_file();
  return tree;
}

std::shared_ptr<const Tree> parse_expression(std::string origin, std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  auto tree = parse_module({std::move(origin), std::string(text)});
  if (tree->body.size() != 1 || tree->body[0]->kind != Stmt::Kind::Expression) {
    fail_at({tree->file.get(), 1, 1}, "expected one expression");
  }
  return tree;
}

}  // namespace tw::triton
