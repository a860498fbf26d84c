#include <algorithm>
#include <span>

#include "front/tilec/limits.hpp"
#include "front/tilec/parser.hpp"
#include "ir/type.hpp"

namespace tw::tilec {
namespace {

using Words = std::span<const std::string_view>;

constexpr std::string_view kNumberWords[] = {"_Bool",  "char",     "short", "int",   "long",
                                             "signed", "unsigned", "float", "double"};
constexpr std::string_view kTypeOfWords[] = {"typeof", "__typeof__", "decltype"};
constexpr std::string_view kOtherTypeWords[] = {"void", "auto", "enum", "struct", "union"};
constexpr std::string_view kConstWords[] = {"const", "constexpr", "__constant__"};
constexpr std::string_view kRestrictWords[] = {"restrict", "__restrict", "__restrict__"};
constexpr std::string_view kHelperWords[] = {"__device__", "inline", "__inline__", "__forceinline__"};
constexpr std::string_view kIgnoredWords[] = {"extern", "register", "__host__"};
constexpr std::string_view kOtherDeclarationWords[] = {"volatile", "__attribute__", "typedef", "static", "__global__"};
constexpr std::string_view kIgnoredAttributes[] = {"readonly", "writeonly", "retune"};

bool is_among(const Token& token, Words words) {
  return std::find(words.begin(), words.end(), token.text) != words.end();
}

/// The type that words such as `unsigned long int` name together, in any order.
DType number_type(std::vector<std::string_view> words, const Loc& loc) {
  const auto signs = std::erase(words, "signed");
  const auto unsigns = std::erase(words, "unsigned");
  const auto ints = std::erase(words, "int");
  std::sort(words.begin(), words.end());
  const auto are = [&](std::initializer_list<std::string_view> expected) {
    return std::equal(words.begin(), words.end(), expected.begin(), expected.end());
  };
  if (signs + unsigns <= 1 && ints <= 1) {
    if (are({})) return unsigns != 0 ? u32 : i32;
    if (are({"char"}) && ints == 0) return unsigns != 0 ? u8 : i8;
    if (are({"short"})) return unsigns != 0 ? u16 : i16;
    if (are({"long"}) || are({"long", "long"})) return unsigns != 0 ? u64 : i64;
  }
  if (signs + unsigns + ints == 0) {
    if (are({"_Bool"})) return boolean;
    if (are({"float"})) return f32;
    if (are({"double"})) return f64;
    if (are({"double", "long"})) fail_at(loc, "long double is not supported");
  }
  fail_at(loc, "these words do not name a type together");
}

}  // namespace

bool Parser::starts_type(const Token& token) const {
  if (!token.is_name()) return false;
  const Symbol symbol = lookup(token.text);
  if (symbol.variable != nullptr || symbol.type != nullptr) return symbol.type != nullptr;
  const Words lists[] = {kNumberWords, kTypeOfWords,  kOtherTypeWords,       kConstWords,
                         kHelperWords, kIgnoredWords, kOtherDeclarationWords};
  return std::any_of(std::begin(lists), std::end(lists), [&](Words words) { return is_among(token, words); });
}

Parser::Specifiers Parser::specifiers() {
  Specifiers result;
  const Loc loc = peek().loc;
  std::vector<std::string_view> number_words;
  std::optional<TypeSpec> base;
  while (true) {
    if (storage_class(result) || qualifier(result.common)) continue;
    if (!base && is_among(peek(), kNumberWords)) {
      number_words.push_back(take().text);
    } else if (base || !number_words.empty() || !(base = base_type())) {
      break;
    }
  }
  if (!base && number_words.empty()) {
    if (is_identifier(peek())) fail_at(peek().loc, "{} is not the name of a type", describe(peek()));
    fail_expecting("a type");
  }
  const Qualifiers outermost = result.common.type.qualifiers;
  TypeSpec& type = result.common.type = base ? *base : TypeSpec{number_type(number_words, loc)};
  type.qualifiers.constant |= outermost.constant << type.indirection;
  type.qualifiers.is_volatile |= outermost.is_volatile << type.indirection;
  return result;
}

bool Parser::storage_class(Specifiers& specifiers) {
  const Token& token = peek();
  if (token.is("extern") && peek(1).is("\"C\"")) {
    take();
  } else if (token.is("typedef")) {
    specifiers.is_typedef = true;
  } else if (token.is("__global__")) {
    specifiers.is_global = true;
  } else if (token.is("static")) {
    specifiers.is_static = true;
  } else if (is_among(token, kHelperWords)) {
    specifiers.is_helper = true;
  } else if (!is_among(token, kIgnoredWords)) {
    return false;
  }
  take();
  return true;
}

/// Applies to the outermost level of the type so far.
bool Parser::qualifier(Variable& variable) {
  TypeSpec& type = variable.type;
  if (is_among(peek(), kConstWords)) {
    type.qualifiers.constant |= 1U << type.indirection;
  } else if (peek().is("volatile")) {
    type.qualifiers.is_volatile |= 1U << type.indirection;
  } else if (is_among(peek(), kRestrictWords)) {
    variable.noalias = true;
  } else {
    return attribute(variable);
  }
  take();
  return true;
}

bool Parser::attribute(Variable& variable) {
  if (!accept("__attribute__")) return false;
  expect("(");
  expect("(");
  do {
    const Token& word = take();
    if (word.is("aligned") || word.is("multipleof")) {
      variable.divisor = parenthesized();
    } else if (word.is("noalias")) {
      variable.noalias = true;
    } else if (!is_among(word, kIgnoredAttributes)) {
      fail_at(word.loc, "unknown attribute {}", describe(word));
    }
  } while (accept(","));
  expect(")");
  expect(")");
  return true;
}

/// A type that is not made of number words, if one comes next.
std::optional<TypeSpec> Parser::base_type() {
  if (peek().is("struct") || peek().is("union")) {
    fail_at(peek().loc, "{}s are not supported; use separate variables and parameters", peek().text);
  }
  if (const TypeSpec* named = named_type(peek())) {
    take();
    return *named;
  }
  if (accept("void")) return TypeSpec{.dtype = u8, .qualifiers = {.is_void = true}};
  if (accept("auto")) return TypeSpec{.is_auto = true};
  if (accept("enum")) {
    enumeration();
    return TypeSpec{i32};
  }
  if (!is_among(peek(), kTypeOfWords)) return std::nullopt;
  take();
  return TypeSpec{.model = parenthesized()};
}

void Parser::enumeration() {
  const bool has_tag = is_identifier(peek());
  if (has_tag) take();
  if (has_tag && !peek().is("{")) return;
  expect("{");
  const Expr* last_written = nullptr;
  int offset = 0;
  do {
    if (peek().is("}")) break;
    if (!is_identifier(peek())) fail_expecting("the name of an enumerator");
    const Token& name = take();
    if (accept("=")) {
      last_written = conditional();
      offset = 0;
    }
    const Variable& enumerator = program_.variables.emplace_back(Variable{.name = name.text,
                                                                          .loc = name.loc,
                                                                          .type = {.qualifiers = {.constant = 1}},
                                                                          .initializer = last_written,
                                                                          .enumerator_offset = offset++});
    declare(name.text, name.loc, {.variable = &enumerator});
  } while (accept(","));
  expect("}");
}

/// Pointers, a name unless it is abstract, and extents.
Variable Parser::declarator(const Specifiers& specifiers) {
  Variable variable = specifiers.common;
  TypeSpec& type = variable.type;
  while (peek().is("*")) {
    if (type.indirection == kMaxIndirection) fail_at(peek().loc, "the limit is {} levels of pointers", kMaxIndirection);
    if (!type.extents.empty()) fail_at(peek().loc, "a tile has no address, so nothing can point to one");
    take();
    ++type.indirection;
    while (qualifier(variable)) continue;
  }
  variable.loc = peek().loc;
  if (is_identifier(peek())) variable.name = take().text;
  while (attribute(variable)) continue;
  while (peek().is("[")) {
    if (!type.extents.empty()) fail_at(peek().loc, "C arrays are not supported; a tile has one bracket, as in t[4, 4]");
    take();
    if (peek().is("]")) fail_at(peek().loc, "C arrays are not supported; give a tile its extents, or use a pointer");
    do {
      if (count(type.extents) == ir::kMaxRank) fail_at(peek().loc, "too many axes: the limit is {}", ir::kMaxRank);
      type.extents.push_back(conditional());
    } while (accept(","));
    expect("]");
  }
  while (attribute(variable)) continue;
  return variable;
}

const TypeSpec* Parser::type_name() {
  const Variable abstract = declarator(specifiers());
  if (!abstract.name.empty()) fail_at(abstract.loc, "expected the end of the type, found '{}'", abstract.name);
  return &program_.types.emplace_back(abstract.type);
}

}  // namespace tw::tilec
