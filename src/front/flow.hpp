#pragma once

#include <map>

#include "front/emitter.hpp"

namespace tw::front {

/// Turns a language's variables and jumps into SSA values and structured regions. A jump sets a flag, and what follows
/// it runs under a test of the flags. Code without jumps gets neither.
class Flow {
 public:
  /// A variable. It lives until the end of the region in which it was declared, and keeps one type.
  using Slot = int;
  using Action = std::function<void()>;

  /// The end of a function, a loop, an iteration or a switch, as the target of jumps.
  struct Exit {
    Slot taken = -1;
    Slot result = -1;  ///< The first of `results` slots, for what jumps bring along.
    int results = 1;
  };

  /// Code that has been built aside, with the values that it leaves in older variables.
  struct Arm {
    ir::Block* block = nullptr;
    std::map<Slot, ir::Value*> changes;
  };

  struct Loop {
    std::vector<Slot> carried;              ///< The older variables that the loop assigns. Each holds a value.
    std::function<ir::Value*()> condition;  ///< Gives a bool scalar, and assigns no variable.
    std::function<void(Exit leave, Exit next)> body;
    std::function<void(Exit leave)> step;  ///< Follows the body and its jumps to `next`.
    /// If set, the first carried variable is an i64 that counts from 0 up to this. Unless a jump leaves the loop, it is
    /// then a For.
    ir::Value* trips = nullptr;
  };

  explicit Flow(Emitter& emit) : emit_(emit) {}

  /// Null stands for no value yet, which becomes zeros where paths meet.
  Slot declare(ir::Value* value = nullptr);
  ir::Value* get(Slot slot) const { return values_[slot]; }
  void set(Slot slot, ir::Value* value);

  /// Builds `body`, and returns what its jumps to the exit brought along, or null.
  ir::Value* with_exit(const std::function<void(Exit)>& body, int results = 1);
  void jump(Exit exit, ir::Value* result = nullptr);

  /// Builds statements `first` to `last` - 1. Those that no path reaches are left out.
  void sequence(int first, int last, const std::function<void(int)>& statement);
  /// Builds `action` for the paths that have not jumped.
  void unless_jumped(const Action& action);
  /// The same for an action that gives values. On the other paths they are zeros.
  ir::Values values_unless_jumped(const std::function<ir::Values()>& action);
  bool may_have_jumped() const { return !raised_flags().empty(); }

  /// Both arms are built even if the condition is constant, so that their mistakes show.
  void branch(ir::Value* condition, const Action& then_arm, const Action& else_arm);
  void loop(const Loop& loop);

  /// Builds `action` aside. An arm that is neither committed nor joined has no effect.
  Arm capture(const Action& action);
  void commit(const Arm& arm);
  void join(ir::Value* condition, const Arm& then_arm, const Arm& else_arm);

 private:
  std::vector<Slot> raised_flags() const;
  ir::Value* none_of(const ir::Values& flags);
  ir::Value* merge_constants(ir::Value* condition, ir::Value* a, ir::Value* b);
  void build_loop(const Loop& loop, Exit leave);
  ir::Value* test_unless(const ir::Values& flags, ir::Block& test, ir::Value* outcome);

  Emitter& emit_;
  ir::Values values_;
  std::vector<std::pair<Slot, ir::Value*>> journal_;  ///< Each assignment with the value before it, to undo arms.
  std::vector<Exit> exits_;
};

}  // namespace tw::front
