#include "front/tilec/preprocessor.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "front/source_file.hpp"
#include "front/tilec/condition.hpp"
#include "front/tilec/lexer.hpp"
#include "front/tilec/limits.hpp"
#include "front/tilec/macros.hpp"

namespace tw::tilec {
namespace {

using Line = std::span<const Token>;

constexpr std::string_view kPredefined = R"(
#define __TILEWRIGHT__ 1
#define bool _Bool
#define true 1
#define false 0
#define __readonly __attribute__((readonly))
#define __writeonly __attribute__((writeonly))
#define __noalias __attribute__((noalias))
#define __retune __attribute__((retune))
#define __aligned(n) __attribute__((aligned(n)))
#define __multipleof(n) __attribute__((multipleof(n)))
#define F32_INFINITY (bitcast<float>(0x7F800000))
#define F16_INFINITY (bitcast<__half>((short)0x7C00))
#define PASTER(a, b, separator) a##separator##b
#define EVALUATOR(a, b, separator) PASTER(a, b, separator)
#define DECLARATION(type, rows, columns)
#define _Pragma(text)
)";

class Preprocessor {
 public:
  Preprocessor(const SourceOptions& options, TextPool& pool) : options_(options), pool_(pool), macros_(pool) {}

  Tokens run(SourceFile source) {
    expand_file(pool_.keep(SourceFile{"<predefined>", std::string(kPredefined)}));
    for (const auto& [name, text] : options_.defines) define_for_host(name, text);
    return expand_file(pool_.keep(std::move(source)));
  }

 private:
  struct Conditional {
    Loc loc;
    bool is_active = false;
    bool is_settled = false;  ///< No later group of it can be active.
    bool has_else = false;
  };

  struct File {
    const SourceFile* source = nullptr;
    Tokens tokens;
    std::size_t position = 0;
    std::vector<Conditional> conditionals;
    const SourceFile* presumed = nullptr;  ///< With `line_shift`, what `#line` has set.
    int line_shift = 0;

    bool is_active() const { return conditionals.empty() || conditionals.back().is_active; }
  };

  void define_for_host(const std::string& name, const std::string& text) {
    const SourceFile& file = pool_.keep(SourceFile{"<define>", name + " " + text});
    Tokens line = tokenize(file, pool_);
    line.pop_back();
    const std::string_view head = std::string_view(name).substr(0, name.ends_with(')') ? name.find('(') : name.size());
    if (head.empty() || classify(head) != Token::Kind::Name) fail_at({&file, 1, 1}, "'{}' cannot name a macro", name);
    macros_.define(line, {&file, 1, 1});
  }

  Tokens expand_file(const SourceFile& source) {
    files_.clear();
    bytes_read_ = tokens_read_ = 0;
    open(source, {&source, 1, 1});
    Tokens tokens = macros_.expand([&] { return read(); });
    tokens.push_back(read());
    return tokens;
  }

  void open(const SourceFile& source, const Loc& loc) {
    files_.push_back({.source = &source, .tokens = tokenize(source, pool_)});
    bytes_read_ += source.text.size();
    tokens_read_ += files_.back().tokens.size();
    if (tokens_read_ > kMaxTokens) fail_at(loc, "the source is too large: the limit is {} tokens", kMaxTokens);
  }

  static Token placed(const File& file, Token token) {
    if (file.presumed != nullptr) token.loc = {file.presumed, token.loc.line + file.line_shift, token.loc.column};
    return token;
  }

  /// The next token of active text, before expansion. Directives on the way take effect.
  Token read() {
    while (true) {
      File& file = files_.back();
      const Token token = placed(file, file.tokens[file.position]);
      if (token.is_end()) {
        if (!file.conditionals.empty()) fail_at(file.conditionals.back().loc, "this conditional has no #endif");
        if (files_.size() == 1) return token;
        files_.pop_back();
        continue;
      }
      ++file.position;
      if (token.starts_line && token.is("#")) {
        Tokens line;
        while (!file.tokens[file.position].starts_line) line.push_back(placed(file, file.tokens[file.position++]));
        if (!line.empty()) obey(line.front(), Line(line).subspan(1));
      } else if (file.is_active()) {
        return token;
      }
    }
  }

  void obey(const Token& directive, Line line) {
    if (obey_conditional(directive, line) || !files_.back().is_active()) return;
    if (directive.is("define")) {
      macros_.define(line, directive.loc);
    } else if (directive.is("undef")) {
      macros_.undefine(macro_name(directive, line));
    } else if (directive.is("include")) {
      include(directive, line);
    } else if (directive.is("line")) {
      renumber(directive, macros_.expand(line));
    } else if (directive.kind == Token::Kind::Number) {
      renumber(directive, line.empty() ? Tokens{directive} : Tokens{directive, line.front()});
    } else if (directive.is("error")) {
      fail_at(directive.loc, "#error {}", spell({line.begin(), line.end()}));
    } else if (directive.is("pragma")) {
      if (!line.empty() && line[0].is("once")) included_once_.push_back(files_.back().source);
    } else if (!directive.is("warning")) {
      fail_at(directive.loc, "unknown directive {}", describe(directive));
    }
  }

  static std::string_view macro_name(const Token& directive, Line line) {
    if (line.empty() || !line[0].is_name()) fail_at(directive.loc, "expected a name after #{}", directive.text);
    return line[0].text;
  }

  bool holds(const Token& directive, Line line) {
    if (directive.is("else")) return true;
    if (directive.text.ends_with("if")) return evaluate_condition(macros_.expand(line, true), directive.loc);
    return macros_.is_defined(macro_name(directive, line)) != directive.text.ends_with("ndef");
  }

  bool obey_conditional(const Token& directive, Line line) {
    File& file = files_.back();
    if (directive.is("if") || directive.is("ifdef") || directive.is("ifndef")) {
      file.conditionals.push_back({.loc = directive.loc, .is_settled = !file.is_active()});
    } else if (!directive.is("elif") && !directive.is("elifdef") && !directive.is("elifndef") &&
               !directive.is("else") && !directive.is("endif")) {
      return false;
    }
    if (file.conditionals.empty()) fail_at(directive.loc, "#{} without #if", directive.text);
    if (directive.is("endif")) {
      file.conditionals.pop_back();
      return true;
    }
    Conditional& conditional = file.conditionals.back();
    if (conditional.has_else) fail_at(directive.loc, "#{} after #else", directive.text);
    conditional.has_else = directive.is("else");
    conditional.is_active = !conditional.is_settled && holds(directive, line);
    conditional.is_settled |= conditional.is_active;
    return true;
  }

  void renumber(const Token& directive, const Tokens& line) {
    constexpr int kLargest = 1'000'000'000;
    int number = 0;
    const std::string_view digits = line.empty() ? "" : line[0].text;
    const bool is_number = std::from_chars(digits.begin(), digits.end(), number).ptr == digits.end();
    const bool has_name = line.size() > 1;
    if (!is_number || number < 1 || number > kLargest || (has_name && line[1].kind != Token::Kind::String)) {
      fail_at(directive.loc, "expected a line number from 1 to {}, and perhaps a file name in quotes", kLargest);
    }
    // The presumed file has no text: its line of that number is not the one that we read.
    File& file = files_.back();
    if (has_name || file.presumed == nullptr) {
      const std::string_view path = has_name ? line[1].text.substr(1, line[1].text.size() - 2) : file.source->path;
      file.presumed = &pool_.keep(SourceFile{std::string(path), ""});
    }
    file.line_shift = number - (file.tokens[file.position - 1].loc.line + 1);
  }

  void include(const Token& directive, Line line) {
    const bool is_literal = !line.empty() && (line[0].is("<") || line[0].kind == Token::Kind::String);
    const std::string written = spell(is_literal ? Tokens(line.begin(), line.end()) : macros_.expand(line));
    const bool is_quoted = written.starts_with('"') && written.ends_with('"');
    if (written.size() < 3 || !(is_quoted || (written.starts_with('<') && written.ends_with('>')))) {
      fail_at(directive.loc, "expected \"FILE\" or <FILE> after #include");
    }
    const Loc& loc = line[0].loc;
    if (count(files_) > kMaxIncludeDepth) fail_at(loc, "includes nest too deeply: the limit is {}", kMaxIncludeDepth);
    if (++includes_ > kMaxIncludes) fail_at(loc, "too many includes: the limit is {}", kMaxIncludes);

    const std::string name = written.substr(1, written.size() - 2);
    for (const std::string& path : candidates(name, is_quoted)) {
      const SourceFile* source = load(path, loc);
      if (source == nullptr) continue;
      if (std::find(included_once_.begin(), included_once_.end(), source) == included_once_.end()) open(*source, loc);
      return;
    }
    fail_at(loc, "cannot find the file '{}' to include", name);
  }

  std::vector<std::string> candidates(const std::string& name, bool is_quoted) const {
    if (name.starts_with('/')) return {name};
    std::vector<std::string> paths;
    const std::string& current = files_.back().source->path;
    if (is_quoted) paths.push_back(current.substr(0, current.rfind('/') + 1) + name);
    for (const std::string& dir : options_.include_dirs) {
      paths.push_back(dir + (dir.empty() || dir.ends_with('/') ? "" : "/") + name);
    }
    return paths;
  }

  /// Null unless `path` is a regular file: a pipe or a device might never end.
  const SourceFile* load(const std::string& path, const Loc& loc) {
    for (const SourceFile& file : options_.files_in_memory) {
      if (file.path != path) continue;
      const SourceFile*& kept = loaded_[{0, &file - options_.files_in_memory.data()}];
      return kept != nullptr ? kept : kept = &pool_.keep(file);
    }
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
    const auto size = static_cast<std::size_t>(status.st_size);
    if (bytes_read_ + size > kMaxSourceBytes) {
      fail_at(loc, "the source is too large: the limit is {} MiB", kMaxSourceBytes >> 20);
    }
    const SourceFile*& source = loaded_[{status.st_dev, status.st_ino}];
    if (source != nullptr) return source;
    return source = &pool_.keep(front::read_source(path, size, loc));
  }

  const SourceOptions& options_;
  TextPool& pool_;
  Macros macros_;
  std::deque<File> files_;  ///< The innermost include is last.
  std::map<std::pair<dev_t, ino_t>, const SourceFile*> loaded_;
  std::vector<const SourceFile*> included_once_;
  std::size_t bytes_read_ = 0;
  std::size_t tokens_read_ = 0;
  int includes_ = 0;
};

}  // namespace

Tokens preprocess(SourceFile source, const SourceOptions& options, TextPool& pool) {
  return Preprocessor(options, pool).run(std::move(source));
}

}  // namespace tw::tilec
