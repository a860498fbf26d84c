#include "front/ptx/statements.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace tw::front::ptx {
namespace {

/// All white space becomes spaces.
std::string without_comments(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const std::string_view end = text.starts_with("//") ? "\n" : (text.starts_with("/*") ? "*/" : "");
    kept += !end.empty() || text.front() < ' ' ? ' ' : text.front();
    text.remove_prefix(end.empty() ? 1 : std::min(text.find(end), text.size() - end.size()) + end.size());
  }
  return kept;
}

std::string take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" {"));
  text = trimmed(text.substr(word.size()));
  return std::string(word);
}

}  // namespace

std::vector<Statement> statements_of(std::string_view text) {
  std::vector<Statement> statements;
  const std::string plain = without_comments(text);
  for (std::string_view rest : split(plain, ';')) {
    rest = trimmed(rest.substr(std::min(rest.find_first_not_of(" {}"), rest.size())));
    if (rest.empty() || rest.starts_with(".reg")) continue;
    Statement& statement = statements.emplace_back(Statement{std::string(rest)});
    if (rest.starts_with('@')) statement.guard = take_word(rest).substr(1);
    const std::string opcode = take_word(rest);
    for (const std::string_view part : split(opcode, '.')) {
      (statement.name.empty() ? statement.name : statement.suffixes.emplace_back()) = part;
    }
    bool is_in_vector = false;
    for (std::string_view part : split(rest, ',')) {
      part = trimmed(part);
      if (!is_in_vector) statement.operands.emplace_back();
      is_in_vector = (is_in_vector || part.starts_with('{')) && !part.ends_with('}');
      if (part.starts_with('{')) part.remove_prefix(1);
      if (part.ends_with('}')) part.remove_suffix(1);
      statement.operands.back().emplace_back(trimmed(part));
    }
  }
  return statements;
}

}  // namespace tw::front::ptx
