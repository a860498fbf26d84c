#pragma once

#include "front/flow.hpp"
#include "front/triton/evaluator.hpp"

namespace tw::triton {

/// Builds the IR of a kernel's statements. A variable holds an Object and may change its type, so variables meet the
/// Flow's slots only where paths join and round loops. Its parts are in lower_*.cpp.
class Lowering {
 public:
  Lowering(Evaluator& evaluator, ir::Function& function, bool checks_asserts);
  ~Lowering() { evaluator_.lowering = nullptr; }
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

  front::Emitter& emit() { return emit_; }

  /// Builds the body of a function whose parameters are in `frame`, and gives what it returns.
  Object inline_call(const Stmt& function, Frame& frame);

  /// `yes if test else no`, for a test that is not constant.
  Object conditional(const Expr& expr, ir::Value* test, Frame& frame);

  /// Keeps a line of `tl.static_print`.
  void print(std::string_view text) { printed_.push_back(fmt::format("{}: {}", to_string(evaluator_.loc()), text)); }
  const std::vector<std::string>& printed() const { return printed_; }

 private:
  using Exit = front::Flow::Exit;
  using Slot = front::Flow::Slot;

  /// A variable that a loop passes from one iteration to the next.
  struct Carried {
    std::string_view name;
    Object initial;
    std::vector<Slot> slots;  ///< One for each of its tensors.
  };

  struct Loop {
    const Stmt& stmt;
    Exit on_break;
    Exit on_continue;
    std::vector<Carried> carried;
  };

  /// One call of a function.
  struct Activation {
    Frame& frame;
    Exit on_return;
    std::optional<Object> result;  ///< Of the first return.
    bool result_is_in_slots = false;
    bool is_reachable = true;
    int regions = 0;  ///< How many run-time conditions the current statement stands under.
    const Loop* loop = nullptr;
  };

  /// One arm of a branch, built aside.
  struct Path {
    front::Flow::Arm code;
    Variables variables;
    bool is_reachable = true;
  };

  // lower_statements.cpp
  Activation& current() { return *calls_.back(); }
  Object evaluate(const Expr& expr) { return evaluator_.evaluate(expr, current().frame); }
  void sequence(int first, int last, const std::function<void(int)>& statement);
  void statements(const Suite& suite);
  void statement(const Stmt& stmt);
  Object to_run_time(const Object& value);
  void assignment(const Stmt& stmt);
  void assertion(const Stmt& stmt);
  void give_back(const Object& value);

  // lower_branches.cpp
  ir::Value* condition(const Object& test);
  /// Those of the variables that `stmt` may assign. Branches and loops set only these aside, however many there are.
  Variables variables_of(const Stmt& stmt);
  void set_variables_of(const Stmt& stmt, const Variables& values);
  Path build_aside(const Stmt& stmt, const Suite& arm);
  void if_statement(const Stmt& stmt);
  Variables join(ir::Value* test, Path& yes, Path& no);

  // lower_loops.cpp
  void for_statement(const Stmt& stmt);
  void unroll(const Stmt& stmt, const Objects& items);
  void counted_loop(const Stmt& stmt, const Objects& bounds);
  void while_statement(const Stmt& stmt);
  std::vector<Carried> find_carried(const Stmt& stmt, std::optional<DType> index);
  void build_loop(const Stmt& stmt, front::Flow::Loop code, std::optional<DType> index,
                  const std::function<void()>& begin_iteration);
  void iteration(Loop& loop, Exit next, const Variables& before, const std::function<void()>& body);
  void end_loop(const Loop& loop);
  void read_carried(const Loop& loop);
  void write_carried(const Loop& loop);
  void leave_iteration(const Stmt& stmt);

  Evaluator& evaluator_;
  front::Emitter emit_;
  front::Flow flow_;
  bool checks_asserts_;
  std::vector<Activation*> calls_;
  std::vector<std::string> printed_;
};

/// Whether an annotation, which may be null, is `tl.constexpr`. As in Triton, its spelling decides.
bool is_constexpr(const Expr* annotation);

}  // namespace tw::triton
