#include "front/tilec/macros.hpp"

#include <optional>
#include <utility>

#include "front/tilec/lexer.hpp"
#include "front/tilec/limits.hpp"
#include "support/bits.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {
namespace {

using Kind = Token::Kind;

int parameter_index(const Macro& macro, const Token& token) {
  const auto found = macro.parameters.find(token.text);
  return found != macro.parameters.end() ? found->second : -1;
}

/// Reads from after the opening parenthesis, and returns the position after the closing one.
std::size_t read_parameters(Macro& macro, std::span<const Token> line) {
  std::size_t at = 2;
  const auto next = [&]() -> const Token& {
    if (at == line.size()) fail_at(line.back().loc, "expected ')' after the macro's parameters");
    return line[at++];
  };
  if (at < line.size() && line[at].is(")")) return at + 1;
  while (true) {
    const Token& name = next();
    if (!name.is_name() && !name.is("...")) fail_at(name.loc, "expected a parameter, found {}", describe(name));
    if (count(macro.parameters) == kMaxParameters) fail_at(name.loc, "the limit is {} parameters", kMaxParameters);
    if (!macro.parameters.emplace(name.is_name() ? name.text : "__VA_ARGS__", count(macro.parameters)).second) {
      fail_at(name.loc, "the parameter {} is named twice", describe(name));
    }
    const bool named_variadic = name.is_name() && at < line.size() && line[at].is("...");
    if (named_variadic) ++at;
    macro.is_variadic = named_variadic || name.is("...");
    const Token& separator = next();
    if (separator.is(")")) return at;
    if (macro.is_variadic || !separator.is(",")) fail_at(separator.loc, "expected ')', found {}", describe(separator));
  }
}

std::string quote(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return quoted + '"';
}

}  // namespace

/// One use of a macro: its body with the arguments put in, and `#` and `##` applied.
class Macros::Substitution {
 public:
  Substitution(Macros& macros, const Macro& macro, const Token& use, std::vector<Tokens> arguments)
      : macros_(macros), macro_(macro), use_(use), arguments_(std::move(arguments)), expanded_(arguments_.size()) {}

  Tokens run() && {
    const Tokens& body = macro_.body;
    for (const Token& token : body) macros_.spend(token, use_.loc);
    int optional_end = -1;
    for (int at = 0; at < count(body); ++at) {
      if (at == optional_end) continue;
      if (body[at].is("##")) {
        pastes_ = true;
      } else if (body[at].is("#") && macro_.takes_arguments) {
        const std::string text = quote(spell(arguments_[parameter_index(macro_, body[at + 1])]));
        put({Kind::String, false, body[at++].follows_space, false, macros_.pool_.keep(text), use_.loc});
        macros_.spend(output_.back(), use_.loc);
      } else if (body[at].is("__VA_OPT__") && macro_.is_variadic) {
        optional_end = closing_parenthesis(at + 1);
        const bool is_dropped = expanded(count(arguments_) - 1).empty();
        at = is_dropped ? optional_end : at + 1;
        if (is_dropped) put_nothing();
      } else if (const int index = parameter_index(macro_, body[at]); index >= 0) {
        put_argument(index, at);
      } else {
        Token token = body[at];
        token.loc = use_.loc;
        put(token);
      }
    }
    if (!output_.empty()) output_.front().follows_space = use_.follows_space;
    return std::move(output_);
  }

 private:
  int closing_parenthesis(int open) const {
    const Tokens& body = macro_.body;
    for (int at = open, depth = 0; at < count(body) && body[open].is("("); ++at) {
      if (body[at].is("(")) ++depth;
      if (body[at].is(")") && --depth == 0) return at;
    }
    fail_at(body[open - 1].loc, "expected parentheses after __VA_OPT__");
  }

  const Tokens& expanded(int index) {
    if (!expanded_[index]) expanded_[index] = macros_.expand(arguments_[index]);
    return *expanded_[index];
  }

  void put_argument(int index, int at) {
    const Tokens& body = macro_.body;
    const bool is_pasted = pastes_ || (at + 1 < count(body) && body[at + 1].is("##"));
    const Tokens& tokens = is_pasted ? arguments_[index] : expanded(index);
    // GNU C's `, ## __VA_ARGS__` pastes nothing, and drops the comma when there are no arguments.
    if (pastes_ && macro_.is_variadic && index == count(arguments_) - 1 && at >= 2 && body[at - 2].is(",")) {
      pastes_ = false;
      if (tokens.empty()) output_.pop_back();
    }
    if (tokens.empty()) put_nothing();
    for (int i = 0; i < count(tokens); ++i) {
      Token token = tokens[i];
      if (i == 0) token.follows_space = body[at].follows_space;
      macros_.spend(token, use_.loc);
      put(token);
    }
  }

  void put_nothing() {
    if (!pastes_) has_left_side_ = false;
    pastes_ = false;
  }

  void put(const Token& token) {
    if (pastes_ && has_left_side_) {
      Token& left = output_.back();
      const std::string_view text = macros_.pool_.keep(std::string(left.text).append(token.text));
      const Kind kind = classify(text);
      if (kind == Kind::End) fail_at(use_.loc, "pasting {} and {} gives no token", describe(left), describe(token));
      left = {kind, false, left.follows_space, false, text, use_.loc};
      macros_.spend(left, use_.loc);
    } else {
      output_.push_back(token);
    }
    pastes_ = false;
    has_left_side_ = true;
  }

  Macros& macros_;
  const Macro& macro_;
  const Token& use_;
  std::vector<Tokens> arguments_;
  std::vector<std::optional<Tokens>> expanded_;
  Tokens output_;
  bool pastes_ = false;         ///< A `##` waits for its right side.
  bool has_left_side_ = false;  ///< False at the start and after an empty argument.
};

/// Rescans without recursion: the expansions that are being read form a stack above the input.
class Macros::Expander {
 public:
  Expander(Macros& macros, const std::function<Token()>& read) : macros_(macros), read_(read) {}

  Tokens run(bool is_condition) {
    Tokens output;
    for (Token token = next(); !token.is_end(); token = next()) {
      if (is_condition && token.is("defined")) {
        output.push_back(test_definition(token));
      } else if (!start_expansion(token)) {
        output.push_back(with_place_filled_in(token));
      }
    }
    return output;
  }

 private:
  struct Expansion {
    Macro* macro;
    Tokens tokens;
    std::size_t position = 0;
  };

  Macro* macro_named(const Token& token) const {
    if (!token.is_name() || token.is_final) return nullptr;
    const auto found = macros_.by_name_.find(token.text);
    return found != macros_.by_name_.end() ? found->second : nullptr;
  }

  Token next() {
    if (unread_) return *std::exchange(unread_, std::nullopt);
    while (!open_.empty() && open_.back().position == open_.back().tokens.size()) {
      open_.back().macro->is_expanding = false;
      open_.pop_back();
    }
    Token token = open_.empty() ? read_() : open_.back().tokens[open_.back().position++];
    if (const Macro* macro = macro_named(token)) token.is_final = macro->is_expanding;
    return token;
  }

  bool start_expansion(const Token& name) {
    Macro* macro = macro_named(name);
    if (macro == nullptr) return false;
    std::vector<Tokens> arguments;
    if (macro->takes_arguments) {
      if (const Token following = next(); !following.is("(")) {
        unread_ = following;
        return false;
      }
      arguments = read_arguments(*macro, name);
    }
    const Nesting nesting(name.loc);
    open_.push_back({macro, Substitution(macros_, *macro, name, std::move(arguments)).run()});
    macro->is_expanding = true;
    return true;
  }

  std::vector<Tokens> read_arguments(const Macro& macro, const Token& name) {
    const int expected = count(macro.parameters);
    std::vector<Tokens> arguments(1);
    int depth = 0;
    for (Token token = next(); depth > 0 || !token.is(")"); token = next()) {
      if (token.is_end()) fail_at(name.loc, "the arguments of macro {} are never closed", describe(name));
      macros_.spend(token, name.loc);
      if (token.is("(")) ++depth;
      if (token.is(")")) --depth;
      if (depth == 0 && token.is(",") && !(macro.is_variadic && count(arguments) == expected)) {
        arguments.emplace_back();
      } else {
        arguments.back().push_back(token);
      }
    }
    if (expected == 0 && arguments.size() == 1 && arguments[0].empty()) arguments.clear();
    if (macro.is_variadic && count(arguments) == expected - 1) arguments.emplace_back();
    if (count(arguments) != expected) {
      fail_at(name.loc, "macro {} takes {} argument{}, not {}", describe(name), expected, expected == 1 ? "" : "s",
              arguments.size());
    }
    return arguments;
  }

  Token test_definition(Token keyword) {
    Token name = next();
    const bool has_parentheses = name.is("(");
    if (has_parentheses) name = next();
    if (!name.is_name() || (has_parentheses && !next().is(")"))) {
      fail_at(keyword.loc, "expected 'defined NAME' or 'defined(NAME)'");
    }
    keyword.kind = Kind::Number;
    keyword.text = macros_.is_defined(name.text) ? "1" : "0";
    return keyword;
  }

  Token with_place_filled_in(Token token) {
    const bool is_line = token.is("__LINE__");
    if (!is_line && !token.is("__FILE__")) return token;
    token.kind = is_line ? Kind::Number : Kind::String;
    token.text = macros_.pool_.keep(is_line ? std::to_string(token.loc.line) : quote(token.loc.file->path));
    macros_.spend(token, token.loc);
    return token;
  }

  Macros& macros_;
  const std::function<Token()>& read_;
  std::vector<Expansion> open_;
  std::optional<Token> unread_;
};

void Macros::define(std::span<const Token> line, const Loc& directive) {
  if (line.empty() || !line[0].is_name() || line[0].is("defined")) {
    fail_at(line.empty() ? directive : line[0].loc, "expected the name of a macro");
  }
  Macro& macro = definitions_.emplace_back();
  macro.takes_arguments = line.size() > 1 && line[1].is("(") && !line[1].follows_space;
  const std::span<const Token> body = line.subspan(macro.takes_arguments ? read_parameters(macro, line) : 1);
  for (int at = 0; at < count(body); ++at) {
    const bool is_last = at + 1 == count(body);
    if (body[at].is("##") && (at == 0 || is_last)) fail_at(body[at].loc, "'##' needs a token on each side");
    if (body[at].is("#") && macro.takes_arguments && (is_last || parameter_index(macro, body[at + 1]) < 0)) {
      fail_at(body[at].loc, "expected a parameter of the macro after '#'");
    }
  }
  macro.body.assign(body.begin(), body.end());
  by_name_[line[0].text] = &macro;
}

bool Macros::is_defined(std::string_view name) const {
  return by_name_.contains(name) || name == "__LINE__" || name == "__FILE__";
}

Tokens Macros::expand(const std::function<Token()>& read) { return Expander(*this, read).run(false); }

Tokens Macros::expand(std::span<const Token> tokens, bool is_condition) {
  std::size_t at = 0;
  const std::function<Token()> read = [&] { return at < tokens.size() ? tokens[at++] : Token{}; };
  return Expander(*this, read).run(is_condition);
}

void Macros::spend(const Token& token, const Loc& use) {
  bytes_spent_ += token.text.size();
  if (++tokens_spent_ > kMaxTokens || bytes_spent_ > kMaxExpandedBytes) {
    fail_at(use, "macros expand too far: the limits are {} tokens and {} MiB", kMaxTokens, kMaxExpandedBytes >> 20);
  }
}

}  // namespace tw::tilec
