#pragma once

#include <set>

#include "front/triton/constants.hpp"
#include "front/triton/sources.hpp"
#include "tilewright/constant.hpp"

namespace tw::triton {

class Lowering;

/// See Unit::with_bindings.
using Bindings = std::map<std::string, Constant, std::less<>>;

/// A module or a class, whose statements run only as far as the names that are asked for need them.
struct Scope {
  ModulePlace place;
  const Suite* body = nullptr;  ///< Null until the file is read.
  Frame* outer = nullptr;       ///< Where a class is defined.
  std::map<const Stmt*, Variables> effects;
  std::set<const Stmt*> running;
  std::map<std::string, Object, std::less<>> finals;
  std::optional<int> hosted;  ///< The Host's number for it, if the host has its names.
  const Stmt* hosted_function = nullptr;
};

struct Arguments {
  Objects positional;
  Keywords keywords;
};

/// Evaluates the part of Python that has no effect outside itself. Inside a kernel the same expressions may have
/// run-time values, whose code goes to the Lowering. Its parts are in evaluate_*.cpp.
class Evaluator : public Heap {
 public:
  Evaluator(const Sources& sources, const Bindings& bindings);

  /// Moves the place of errors, and of the code that is being built.
  void at(const Loc& loc);

  Lowering* lowering = nullptr;  ///< Null unless a kernel is being built.

  /// Every file that has been looked at.
  const std::vector<std::shared_ptr<const SourceFile>>& files() const { return files_; }

  /// The result of `action`, or nothing if it makes a mistake. Passing a limit is still an error.
  std::optional<Object> attempt(const std::function<Object()>& action, std::string* mistake = nullptr);

  // evaluate_names.cpp
  Scope& root() { return scopes_.front(); }
  Object lookup(std::string_view name, Frame& frame);
  /// What the host has bound to a name.
  std::optional<Object> find_bound(std::string_view name);
  /// The value of a name after the last statement of a scope.
  std::optional<Object> find_global(Scope& scope, std::string_view name);
  /// Text from the host or from the table of libraries, as if it stood at the end of the root file.
  Object evaluate_text(std::string origin, std::string_view text, bool in_root = true);
  /// `name` is what the host gave it as.
  Object from_constant(const Constant& constant, std::string_view name);

  // evaluate_imports.cpp
  Object import_module(std::string_view name, const Scope& from);
  Object import_statement(const Stmt& stmt, const Scope& from);
  std::optional<Object> find_member(const Object& module, std::string_view name);
  bool is_missing(const Object& object) const;

  // evaluate_expressions.cpp
  Object evaluate(const Expr& expr, Frame& frame);
  Object operate(Operator op, const Object& left, const Object& right);
  std::optional<Object> find_attribute(const Object& object, std::string_view name);
  Object attribute(const Object& object, std::string_view name);

  // evaluate_calls.cpp
  Arguments evaluate_arguments(const Expr& call, Frame& frame);
  Object call(const Object& callee, Arguments arguments);
  Object define(const Stmt& definition, Frame& frame);
  /// Whether a decorator is `triton.jit`, with or without arguments.
  bool is_jit_decorator(const Expr& decorator, Frame& frame);
  /// The frame of a call of `function`, with no variable yet.
  Frame& frame_for(const Object& function);

  // evaluate_host.cpp
  Object host_object(int number, std::string name, bool is_function);
  Object default_of(const Object& function, const Formal& formal);
  /// What the host's `__annotations__` have for a parameter. Empty where the source decides.
  std::optional<Object> annotation_in_host(const Object& function, const Formal& formal);
  bool is_constexpr_parameter(const Object& function, const Formal& formal);

  // evaluate_statements.cpp
  void assign(const Expr& target, const Object& value, Frame& frame);

 private:
  enum class Signal : std::uint8_t { None, Break, Continue, Return };

  // evaluate_names.cpp
  const Suite& body_of(Scope& scope);
  std::optional<Object> find_before(Scope& scope, std::string_view name, const Stmt* position);
  std::optional<Object> find_in_suite(Scope& scope, std::string_view name, const Suite& suite);
  std::optional<Object> find_in_statement(Scope& scope, std::string_view name, const Stmt& stmt);
  std::optional<Object> find_in_if(Scope& scope, std::string_view name, const Stmt& stmt);
  std::optional<Object> find_in_try(Scope& scope, std::string_view name, const Stmt& stmt);
  Frame& frame_at(Scope& scope, const Stmt& stmt);

  // evaluate_imports.cpp
  Object module_at(const ModulePlace& place, std::string_view name);
  Object library_object(std::string path);

  // evaluate_expressions.cpp
  Object dispatch(const Expr& expr, Frame& frame);
  Objects evaluate_items(const Exprs& items, Frame& frame);
  Object evaluate_logical(const Expr& expr, Frame& frame);
  Object evaluate_dict(const Expr& expr, Frame& frame);
  void comprehend(const Expr& expr, int clause, Frame& frame, const Object& into);

  // evaluate_calls.cpp
  Frame& bind_arguments(const Object& function, Arguments arguments);
  Object call_function(const Object& function, Arguments arguments);
  Object instantiate(const Object& of_class, Arguments arguments);

  // evaluate_host.cpp
  std::optional<Object> find_in_host(int object, std::string_view name);
  Object call_host(const Object& callee, const Arguments& arguments);

  // evaluate_statements.cpp
  Signal execute(const Suite& suite, Frame& frame, Object& result);
  Signal execute(const Stmt& stmt, Frame& frame, Object& result);
  Signal execute_loop(const Stmt& stmt, Frame& frame, Object& result);
  void unpack(const Expr& target, const Object& value, Frame& frame);

  const Sources& sources_;
  const Bindings& bindings_;
  std::deque<Scope> scopes_;
  std::map<std::string, Object> modules_;  ///< By their files or folders.
  std::map<std::string, Object> library_objects_;
  std::map<int, Object> host_objects_;
  std::vector<std::shared_ptr<const SourceFile>> files_;
};

}  // namespace tw::triton
