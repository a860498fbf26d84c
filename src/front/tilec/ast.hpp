// The syntax tree. Names of variables are resolved; types are not, because with `auto` they depend on the caller.
#pragma once

#include <map>
#include <optional>

#include "front/tilec/literals.hpp"
#include "front/tilec/operators.hpp"

namespace tw::tilec {

struct Expr;
struct Stmt;

/// What C knows of a type and the IR does not. Bit 0 of a mask is for the number at the end of the pointers, bit 1 for
/// the pointer to it, and so on.
struct Qualifiers {
  unsigned constant = 0;
  unsigned is_volatile = 0;
  bool is_void = false;  ///< The base type is void, which pointers treat as u8.
};

/// A type as it was written.
struct TypeSpec {
  DType dtype = i32;
  bool is_auto = false;
  const Expr* model = nullptr;  ///< `typeof(model)` stands in place of `dtype`.
  int indirection = 0;
  Qualifiers qualifiers;
  std::vector<const Expr*> extents;

  bool is_void() const { return qualifiers.is_void && indirection == 0; }
  bool is_constant() const { return (qualifiers.constant >> indirection & 1) != 0; }
};

struct Variable {
  std::string_view name;
  Loc loc;
  TypeSpec type;
  const Expr* initializer = nullptr;
  /// Among the variables of its function; -1 for an enumerator or a constant at file scope.
  int index = -1;
  /// An enumerator is this much more than its initializer, which is the last one written in its enum, or null.
  std::optional<int> enumerator_offset;
  bool noalias = false;
  const Expr* divisor = nullptr;  ///< From `__aligned` or `__multipleof`.
};

struct Subscript {
  enum class Kind : std::uint8_t { Keep, NewAxis, Reduce, Permute, Index };

  Kind kind = Kind::Keep;
  Loc loc;
  ir::Fn fn = ir::Fn::Add;
  /// The axis of Permute or the Index. Also set for a `min` or `max` that names a variable, and may index a pointer.
  const Expr* value = nullptr;
};

struct Expr {
  enum class Kind : std::uint8_t {
    Literal,
    String,      ///< `text`, which only some built-ins take.
    Name,        ///< `variable` is null if `text` is undeclared, which is no mistake in a discarded branch.
    Unary,       ///< `text` is one of + - ! ~ ^ &.
    Binary,      ///< `op`.
    Assign,      ///< With `op` if it is compound. `++x` is `x += 1`.
    PostAssign,  ///< The same, but gives the old value.
    Conditional,
    Dereference,  ///< (pointer[, mask])
    Subscript,
    Call,     ///< Of the function `text`, with `type` if that stands in angle brackets.
    Cast,     ///< To `type`.
    Bitcast,  ///< To `type`.
    SizeOf,   ///< Of `type`.
  };

  Kind kind = Kind::Literal;
  Loc loc;
  std::vector<const Expr*> operands;
  std::string_view text;
  Literal literal;
  const Variable* variable = nullptr;
  const BinaryOperator* op = nullptr;
  const TypeSpec* type = nullptr;
  std::vector<Subscript> subscripts;
};

struct Stmt {
  enum class Kind : std::uint8_t {
    Block,  ///< `children`.
    Expression,
    Declaration,  ///< `variable`.
    If,           ///< `children` are the arms, one or two.
    IfConstexpr,
    Loop,    ///< Tests `value`, if any, before its one child, and runs `step`, if any, after it.
    DoLoop,  ///< Tests `value` after its one child.
    Switch,  ///< Among its `children` are the labels.
    Label,   ///< `case value:`, or `default:` without a value.
    Break,
    Continue,
    Return,
    StaticAssert,
  };

  Kind kind = Kind::Block;
  Loc loc;
  const Expr* value = nullptr;
  std::vector<const Stmt*> children;
  const Expr* step = nullptr;
  const Variable* variable = nullptr;
  std::vector<const Variable*> assigned;  ///< Of a loop: the older variables that it assigns.
  bool test_assigns = false;              ///< Of a loop: `value` assigns a variable.
  std::string_view message;
};

struct FunctionDef {
  std::string_view name;
  Loc loc;
  TypeSpec result;
  std::vector<const Variable*> parameters;
  const Stmt* body = nullptr;
  int variable_count = 0;
  bool is_global = false;  ///< Marked `__global__`.
  bool is_kernel = false;  ///< So marked, or unmarked and fit to be launched.
  std::vector<std::string_view> callees;
};

/// Nodes lie side by side, so that destroying a deep tree takes no recursion.
struct Program {
  TextPool text;
  std::deque<Expr> expressions;
  std::deque<Stmt> statements;
  std::deque<Variable> variables;
  std::deque<TypeSpec> types;
  std::deque<FunctionDef> functions;
  std::map<std::string_view, const FunctionDef*> function_by_name;
  std::vector<const Stmt*> assertions;  ///< Those at file scope.
};

}  // namespace tw::tilec
