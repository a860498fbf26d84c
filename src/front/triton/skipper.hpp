#pragma once

#include <variant>

#include "front/triton/evaluator.hpp"

namespace tw::triton {

/// Reads code that cannot be evaluated, and makes unknown all that it may bind or change. A function that such code can
/// get at may be called at any later time, so what it does to a variable also holds for the variable's later values.
/// It passes no limit, since half of its work would be worth nothing.
class Skipper {
 public:
  /// `cause` is an Unknown.
  Skipper(Evaluator& evaluator, const Object& cause) : evaluator_(evaluator), cause_(cause) {}

  void skip(const Stmt& stmt, Frame& frame);
  /// The expressions and the targets of a compound statement, without its blocks.
  void skip_header(const Stmt& stmt, Frame& frame);
  /// `reach` is what may then be done to the value.
  void skip(const Expr& expr, Frame& frame, Reach reach);
  void skip(const Object& object, Reach reach);

  /// The dotted name of the built-in, or of the part of a library, that an expression names; or "".
  std::string path_of(const Expr& expr, Frame& frame) { return peek(expr, frame).path; }
  bool names_module(const Expr& expr, Frame& frame);

 private:
  struct Task {
    std::variant<const Stmt*, const Expr*, Object> subject;
    Frame* frame = nullptr;
    Reach reach = Reach::None;
    bool is_later = false;  ///< It is in a function, which may run at any time.
  };

  /// What a dotted name is now, as far as that needs no code to run. One of the two is set, or neither.
  struct Peeked {
    Object value;
    std::string path;
  };

  void finish();
  void add(const Stmt* stmt) { tasks_.push_back({stmt, frame_, Reach::None, is_later_}); }
  void add(const Expr* expr, Reach reach) { tasks_.push_back({expr, frame_, reach, is_later_}); }
  void add(const Object& object, Reach reach) { tasks_.push_back({object, nullptr, reach}); }

  Peeked peek(const Expr& expr, Frame& frame);
  Object peek_variable(Frame& holder, std::string_view name);
  Frame* namespace_named(const Expr& expr);

  void statement(const Stmt& stmt);
  void header(const Stmt& stmt);
  void import(const Stmt& stmt);
  void target(const Expr& expr);
  void expression(const Expr& expr, Reach reach);
  void name(const Expr& expr, Reach reach);
  void attribute(const Expr& expr, Reach reach);
  void call(const Expr& expr, Reach reach);
  void comprehension(const Expr& expr, Reach reach);
  void object(const Object& value, Reach reach);
  void scope(Scope& scope, Reach reach);
  /// `outer` is where it is defined.
  void body(const Stmt& definition, Frame& outer);

  void use(Frame& holder, std::string_view name, Reach reach);
  void forget(Frame& holder, std::string_view name);
  void doubt(Frame& frame);
  void doubt(Cell& cell);
  void doubt_function(const Expr& attribute);

  Evaluator& evaluator_;
  Object cause_;
  const KernelError* doubt_ = nullptr;
  std::vector<Task> tasks_;
  Frame* frame_ = nullptr;  ///< These two are the current task's.
  bool is_later_ = false;
};

}  // namespace tw::triton
