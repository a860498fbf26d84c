#include <algorithm>

#include "front/builtins/device.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/limits.hpp"
#include "front/triton/lowering.hpp"
#include "support/nesting.hpp"

namespace tw::triton {

using ir::Value;
using ir::Values;
using Kind = Stmt::Kind;

bool is_constexpr(const Expr* annotation) {
  if (annotation == nullptr) return false;
  const Nesting nesting(annotation->loc);
  return annotation->text.ends_with("constexpr") ||
         std::any_of(annotation->operands.begin(), annotation->operands.end(), is_constexpr);
}

Lowering::Lowering(Evaluator& evaluator, ir::Function& function, bool checks_asserts)
    : evaluator_(evaluator), emit_(function), flow_(emit_), checks_asserts_(checks_asserts) {
  evaluator.lowering = this;
}

Object Lowering::inline_call(const Stmt& function, Frame& frame) {
  const Loc site = evaluator_.loc();
  if (count(calls_) >= kMaxCallDepth) evaluator_.fail("calls nest too deeply: the limit is {}", kMaxCallDepth);
  Activation own{frame};
  calls_.push_back(&own);
  try {
    const auto body = [&](Exit exit) {
      own.on_return = exit;
      statements(function.body);
    };
    flow_.with_exit(body, kMaxReturnedValues);
    if (own.is_reachable && own.result && !own.result->is_none()) {
      fail_at(function.loc, "'{}' returns a value on some paths but not on all", function.name);
    }
  } catch (const KernelError& error) {
    calls_.pop_back();
    constexpr int kCallersShown = 8;
    if (calls_.empty() || count(calls_) > kCallersShown) throw;
    throw KernelError(fmt::format("{}\n{}: note: in this call of '{}'", error.what(), to_string(site), function.name),
                      error.file(), error.line(), error.column());
  }
  calls_.pop_back();
  evaluator_.at(site);
  if (!own.result_is_in_slots) return own.result.value_or(Object());
  Slot next = own.on_return.result;
  return map_tensors(evaluator_, *own.result, [&](Value*) { return flow_.get(next++); });
}

/// What follows a jump that may have been taken goes under a test, and the values of its variables are led out again.
void Lowering::sequence(int first, int last, const std::function<void(int)>& statement) {
  Activation& own = current();
  for (; first < last && own.is_reachable && !flow_.may_have_jumped(); ++first) statement(first);
  if (first == last || !own.is_reachable) return;

  const Nesting nesting(evaluator_.loc());
  std::map<Value*, int> position;
  ++own.regions;
  const Values outside = flow_.values_unless_jumped([&] {
    sequence(first, last, statement);
    Values inside;
    for (const auto& [name, value] : own.frame.variables) {
      for (Value* tensor : tensors_of(evaluator_, value)) {
        if (block_of(tensor) != &emit_.block() || !own.is_reachable) continue;
        if (position.emplace(tensor, count(inside)).second) inside.push_back(tensor);
      }
    }
    return inside;
  });
  --own.regions;
  for (auto& [name, value] : own.frame.variables) {
    value = map_tensors(evaluator_, value,
                        [&](Value* tensor) { return position.contains(tensor) ? outside[position[tensor]] : tensor; });
  }
}

void Lowering::statements(const Suite& suite) {
  sequence(0, count(suite), [&](int index) { statement(*suite[index]); });
}

void Lowering::statement(const Stmt& stmt) {
  const Nesting nesting(stmt.loc);
  evaluator_.at(stmt.loc);
  emit_.spend();
  switch (stmt.kind) {
    case Kind::Pass: return;
    case Kind::Expression:
      if (!is_ellipsis(stmt)) evaluate(*stmt.value);
      return;
    case Kind::Assign: return assignment(stmt);
    case Kind::If: return if_statement(stmt);
    case Kind::For: return for_statement(stmt);
    case Kind::While: return while_statement(stmt);
    case Kind::Break:
    case Kind::Continue: return leave_iteration(stmt);
    case Kind::Return: return give_back(stmt.value != nullptr ? evaluate(*stmt.value) : Object());
    case Kind::Assert: return assertion(stmt);
    case Kind::Raise:
      evaluator_.fail("compiling has reached this 'raise'; to test a run-time value, use tl.device_assert");
    default: evaluator_.fail("a kernel cannot have this kind of statement");
  }
}

/// Numbers become run-time scalars, also inside tuples. Anything else stays as it is.
Object Lowering::to_run_time(const Object& value) {
  if (value.is_number()) return Object::of(to_tensor(evaluator_, value));
  if (!value.is_sequence()) return value;
  const Nesting nesting(evaluator_.loc());
  Cell cell = *value.cell;
  evaluator_.spend(count(cell.items));
  for (Object& item : cell.items) item = to_run_time(item);
  return evaluator_.make(Object::Kind::Tuple, std::move(cell));
}

void Lowering::assignment(const Stmt& stmt) {
  Object value = evaluate(*stmt.value);
  if (!is_constexpr(stmt.extra)) value = to_run_time(value);
  for (const Expr* target : stmt.targets) evaluator_.assign(*target, value, current().frame);
}

void Lowering::assertion(const Stmt& stmt) {
  const Object test = evaluate(*stmt.value);
  if (!checks_asserts_) return;
  const std::string message = stmt.extra != nullptr ? to_text(evaluator_, evaluate(*stmt.extra)) : "";
  evaluator_.at(stmt.loc);
  front::device_assert(emit_, test.is_tensor() ? test.tensor : emit_.integer({boolean}, is_true(evaluator_, test)),
                       message);
}

void Lowering::give_back(const Object& value) {
  Activation& own = current();
  const Object result = to_run_time(value);
  if (own.result && !are_alike(evaluator_, *own.result, result)) {
    evaluator_.fail("this returns {}, but an earlier return gives {}", to_text(evaluator_, result),
                    to_text(evaluator_, *own.result));
  }
  own.is_reachable = false;
  own.result = result;
  if (own.regions == 0) return;

  const Values tensors = tensors_of(evaluator_, result);
  if (count(tensors) > kMaxReturnedValues) {
    evaluator_.fail("a return under a run-time condition gives at most {} values", kMaxReturnedValues);
  }
  for (int i = 0; i < count(tensors); ++i) flow_.set(own.on_return.result + i, tensors[i]);
  flow_.jump(own.on_return);
  own.result_is_in_slots = true;
}

}  // namespace tw::triton
