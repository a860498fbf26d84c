#pragma once

#include <unordered_map>

#include "front/choice.hpp"
#include "front/tilec/types.hpp"

namespace tw::tilec {

/// The function that a call of `name` means; null if it is a built-in or unknown. A kernel does not hide a built-in,
/// so one that is named `gelu` can call `gelu`.
const FunctionDef* find_callee(const Program& program, std::string_view name);

/// Whether `name` is a built-in that takes a string or a function, and so is not in the shared table.
bool is_intrinsic(std::string_view name);

/// Checks the types of one kernel while it builds its IR. Its parts are in lower_*.cpp.
class Lowering {
 public:
  Lowering(const Program& program, ir::Function& function) : program_(program), emit_(function), flow_(emit_) {}

  void lower_kernel(const FunctionDef& kernel);

 private:
  using Exit = front::Flow::Exit;

  struct Binding {
    front::Flow::Slot slot = -1;
    std::optional<CType> type;  ///< Empty until the declaration has been passed.
  };

  /// A kernel, or one call of a function.
  struct Frame {
    const FunctionDef* function = nullptr;
    std::unordered_map<int, Binding> variables;
    std::unordered_map<const Variable*, std::pair<CType, Bits>> constants;  ///< See `read_constant`.
    std::optional<CType> result;  ///< Of an auto function, empty until its first return.
    Exit on_return;
    Exit on_break;
    Exit on_continue;
  };

  /// What can be assigned to: a variable, or memory behind a pointer and a mask of one shape.
  struct Place {
    CType type;
    const Variable* variable = nullptr;
    ir::Value* pointer = nullptr;
    ir::Value* mask = nullptr;
    Loc loc;
  };

  // lower_functions.cpp
  Operand call(const Expr& expr);
  Operand inline_call(const FunctionDef& function, const Expr& expr, const std::vector<Operand>& arguments);
  Operand function_body();
  void return_statement(const Stmt& stmt);

  // lower_intrinsics.cpp
  Operand intrinsic(const Expr& call);
  ir::Values values(const Expr& call, int first, int last);
  Operand rounding_cast(const Expr& call);
  Operand inline_ptx(const Expr& call);
  Operand fold(const Expr& call);

  // lower_variables.cpp
  Frame& frame() { return *frames_.back(); }
  CType resolve(const TypeSpec& spec, const Operand* initializer = nullptr);
  std::int64_t constant(const Expr& expr, std::string_view what);
  int divisor_of(const Variable& variable, const ir::Type& type);
  Operand initial_value(const Variable& variable, const Operand* initializer, const Loc& loc);
  void bind(const Variable& variable, const Operand& operand);
  void declaration(const Variable& variable);
  const Binding& binding(const Variable& variable, const Loc& use);
  Operand read_variable(const Variable& variable, const Loc& use);
  Operand read_constant(const Variable& variable, const Loc& use);

  // lower_statements.cpp
  void statement(const Stmt& stmt);
  void statements(const std::vector<const Stmt*>& list, int first, int last);
  ir::Value* condition(const Expr& expr);
  void if_statement(const Stmt& stmt);
  void loop(const Stmt& stmt);
  void loop_body(const Stmt& stmt, Exit leave, Exit next);
  void switch_statement(const Stmt& stmt);
  std::vector<ir::Value*> match_labels(const Stmt& stmt);
  void static_assertion(const Stmt& stmt);

  // lower_expressions.cpp
  Operand expression(const Expr& expr);
  Operand value(const Expr& expr) { return require_value(expression(expr), expr); }
  static Operand require_value(const Operand& operand, const Expr& expr);
  Operand unary(const Expr& expr);
  Operand binary_chain(const Expr& expr);
  Operand combine(const Expr& expr, const Operand& left, const Operand& right);
  Operand logical(const Expr& expr, const Operand& left);
  Operand conditional(const Expr& expr);
  Operand cast(const Expr& expr);
  Operand size_of_type(const Expr& expr);

  // lower_places.cpp
  Place place(const Expr& expr);
  Place memory(const Operand& pointer, const Expr* mask, const Loc& loc);
  Place element(const Operand& pointer, const Expr& subscripted);
  Operand read(const Place& place);
  Operand assignment(const Expr& expr);
  Operand address_of(const Expr& expr);
  Operand subscript(const Expr& expr);
  Operand permutation(const Operand& tile, const Expr& expr);

  const Program& program_;
  front::Emitter emit_;
  front::Flow flow_;
  std::vector<Frame*> frames_;
};

}  // namespace tw::tilec
