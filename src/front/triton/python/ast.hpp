// The syntax tree of a Python file. What no kernel and no constant can use is kept only as Unsupported.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "support/diagnostics.hpp"

namespace tw::triton {

/// Python's integers have no bound. These hold any 64-bit value and the steps towards one; overflow is an error.
using Integer = __int128;

// clang-format off
enum class Operator : std::uint8_t {
  Add, Sub, Mul, Div, FloorDiv, Mod, Pow, MatMul, Shl, Shr, And, Or, Xor,
  Eq, Ne, Lt, Le, Gt, Ge, Is, IsNot, In, NotIn,
  Neg, Pos, Invert, Not,
};
inline constexpr std::string_view kOperatorSpellings[] = {
  "+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^",
  "==", "!=", "<", "<=", ">", ">=", "is", "is not", "in", "not in",
  "-", "+", "~", "not",
};
// clang-format on

constexpr std::string_view spelling_of(Operator op) { return kOperatorSpellings[static_cast<int>(op)]; }
constexpr bool is_comparison(Operator op) { return op >= Operator::Eq && op <= Operator::Ge; }

struct Stmt;

struct Expr {
  enum class Kind : std::uint8_t {
    Name,  ///< `text`.
    None,
    Bool,           ///< `integer`.
    Int,            ///< `integer`.
    Real,           ///< `real`.
    String,         ///< `text`.
    Format,         ///< (parts...): Strings and Fields.
    Field,          ///< (value), with the conversion and the format in `text`.
    Tuple,          ///< (items...).
    List,           ///< (items...).
    Dict,           ///< (items...): Pairs and DoubleStars.
    Pair,           ///< (key, value).
    Attribute,      ///< (object).text.
    Subscript,      ///< (object, index).
    Slice,          ///< (start, stop, step), each None if left out.
    Call,           ///< (callee, arguments...).
    Keyword,        ///< text=(value), in a call.
    Star,           ///< *(value).
    DoubleStar,     ///< **(value).
    Unary,          ///< op (value).
    Binary,         ///< (left) op (right).
    And,            ///< (operands...).
    Or,             ///< (operands...).
    Conditional,    ///< (test, yes, no).
    Lambda,         ///< `function`.
    Comprehension,  ///< (element, clauses...): a clause is a Loop or else a test. A Pair as the element makes a dict.
    Loop,           ///< for (target) in (items).
    Walrus,         ///< text := (value).
    Unsupported,    ///< `text` says what it is, and the operands what it holds.
  };

  Kind kind = Kind::None;
  Operator op = Operator::Add;
  char bracket = 0;  ///< That opens a List or a Comprehension: '{' makes a set or a dict, and '(' a generator.
  Loc loc;
  std::string text;
  Integer integer = 0;
  double real = 0;
  std::vector<const Expr*> operands;
  const Stmt* function = nullptr;
};

using Exprs = std::vector<const Expr*>;
using Suite = std::vector<const Stmt*>;

struct Formal {
  enum class Kind : std::uint8_t { Plain, KeywordOnly, Rest, Keywords };

  Kind kind = Kind::Plain;
  std::string_view name;
  Loc loc;
  const Expr* annotation = nullptr;
  const Expr* default_value = nullptr;
};

struct Stmt {
  enum class Kind : std::uint8_t {
    Pass,
    Expression,   ///< `value`.
    Assign,       ///< `targets` [: `extra`] = `value`. For `a += b` the value is `a + b`.
    Import,       ///< Binds `name` to `module`, or to its attribute `member`. "*" as the member binds them all.
    If,           ///< `value`, `body`, `orelse`.
    While,        ///< `value`, `body`, `orelse`.
    For,          ///< `targets`, `value`, `body`, `orelse`.
    Try,          ///< `body`, the Excepts in `handler`, `orelse`.
    Except,       ///< [`value` [as `name`]], `body`.
    Finally,      ///< `body`, then `orelse` however that ends.
    With,         ///< The tuple `value` as `targets`, `body`.
    Declaration,  ///< `global` or `nonlocal`.
    Delete,       ///< `targets`.
    Function,     ///< `name`, `formals`, `decorators`, `body`.
    Class,        ///< `name`, its bases in `targets`, `decorators`, `body`.
    Return,       ///< [`value`].
    Assert,       ///< `value`[, `extra`].
    Raise,        ///< [`value`].
    Break,
    Continue,
    Unsupported,  ///< `name` is its keyword. It may use `value`, bind `targets` and run parts of `body`.
  };

  Kind kind = Kind::Pass;
  bool is_augmented = false;
  bool is_renamed = false;    ///< An import has `as`. Without it, `import a.b` binds `a`.
  bool returns = false;       ///< It is or holds a `return`.
  bool breaks = false;        ///< It is or holds a `break` or a `continue` of a loop round it.
  bool is_generator = false;  ///< Or `async`: a call does not run the body.
  Loc loc;
  std::string_view name;
  std::string module;  ///< With the dots of a relative import.
  std::string_view member;
  Exprs targets;
  const Expr* value = nullptr;
  const Expr* extra = nullptr;
  Suite body;
  Suite orelse;
  Suite handler;
  std::vector<Formal> formals;
  Exprs decorators;

  /// The names that it may bind, or whose items it may assign, at any depth but that of another scope.
  std::vector<std::string_view> changes;
  /// Of a function or a class: the names that its body binds, and those that it declares to be another scope's.
  std::vector<std::string_view> locals;
  std::vector<std::string_view> globals;
  std::vector<std::string_view> nonlocals;

  bool jumps_out() const { return returns || breaks; }
};

/// `...` alone, which is a way to write `pass`.
inline bool is_ellipsis(const Stmt& stmt) {
  return stmt.kind == Stmt::Kind::Expression && stmt.value->kind == Expr::Kind::Unsupported &&
         stmt.value->text == "'...'";
}

/// A parsed file. It never changes, so threads may share it.
struct Tree {
  std::shared_ptr<const SourceFile> file;
  Suite body;
  std::deque<Expr> expressions;
  std::deque<Stmt> statements;
};

/// Mistakes throw KernelError.
std::shared_ptr<const Tree> parse_module(SourceFile source);

/// A tree whose body is one Expression. `origin` stands for the path in messages.
std::shared_ptr<const Tree> parse_expression(std::string origin, std::string_view text);

}  // namespace tw::triton
