#include <utility>

#include "front/choice.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"

namespace tw::triton {

using ir::Value;
using ir::Values;

Value* Lowering::condition(const Object& test) {
  if (!test.is_tensor()) return emit_.integer({boolean}, is_true(evaluator_, test) ? 1 : 0);
  if (test.tensor->type.size() != 1) {
    evaluator_.fail("a condition must be a scalar, not {}; use tl.where, or reduce it", spell(test.tensor->type));
  }
  return emit_.truth(emit_.reshape(test.tensor, {}));
}

Variables Lowering::variables_of(const Stmt& stmt) {
  evaluator_.spend(count(stmt.changes) / 8);
  const Variables& all = current().frame.variables;
  Variables some;
  for (const std::string_view name : stmt.changes) {
    if (const auto found = all.find(name); found != all.end()) some.insert(*found);
  }
  return some;
}

void Lowering::set_variables_of(const Stmt& stmt, const Variables& values) {
  Variables& all = current().frame.variables;
  for (const std::string_view name : stmt.changes) all.erase(name);
  all.insert(values.begin(), values.end());
}

Lowering::Path Lowering::build_aside(const Stmt& stmt, const Suite& arm) {
  Activation& own = current();
  const Variables before = variables_of(stmt);
  ++own.regions;
  Path path{flow_.capture([&] { statements(arm); })};
  --own.regions;
  path.variables = variables_of(stmt);
  set_variables_of(stmt, before);
  path.is_reachable = std::exchange(own.is_reachable, true);
  return path;
}

void Lowering::if_statement(const Stmt& stmt) {
  Value* test = condition(evaluate(*stmt.value));
  if (const std::optional<Bits> known = ir::constant_bits(test))
    return statements(*known != 0 ? stmt.body : stmt.orelse);
  Path yes = build_aside(stmt, stmt.body);
  Path no = build_aside(stmt, stmt.orelse);
  evaluator_.at(stmt.loc);
  set_variables_of(stmt, join(test, yes, no));
  current().is_reachable = yes.is_reachable || no.is_reachable;
}

/// The variables after a branch. One that the arms leave with different types is an error only if it is read.
Variables Lowering::join(Value* test, Path& yes, Path& no) {
  if (!yes.is_reachable && !no.is_reachable) no.variables.clear();
  const Path& main = yes.is_reachable ? yes : no;
  const bool both_arrive = yes.is_reachable && no.is_reachable;
  const int line = evaluator_.loc().line;
  const auto half_defined = [&] {
    return evaluator_.undefined(fmt::format("is set by only one arm of the 'if' on line {}", line));
  };

  Variables joined;
  std::map<std::string_view, std::vector<Slot>> slots;
  for (const auto& [name, value] : main.variables) {
    Object first = value;
    Object second = value;
    if (both_arrive) {
      const auto other = no.variables.find(name);
      second = other != no.variables.end() ? other->second : half_defined();
      if (first.is_number() != second.is_number() || (first.is_number() && !are_alike(evaluator_, first, second))) {
        first = to_run_time(first);
        second = to_run_time(second);
      }
    }
    if (first.is(Object::Kind::Undefined) || second.is(Object::Kind::Undefined)) {
      joined[name] = first.is(Object::Kind::Undefined) ? first : second;
      continue;
    }
    const bool is_same = first.cell != nullptr && first.cell == second.cell;
    if (!is_same && !are_alike(evaluator_, first, second)) {
      joined[name] =
          evaluator_.undefined(fmt::format("is {} after one arm of the 'if' on line {}, but {} after the other",
                                           to_text(evaluator_, first), line, to_text(evaluator_, second)));
      continue;
    }
    joined[name] = first;
    const Values a = tensors_of(evaluator_, first);
    const Values b = tensors_of(evaluator_, second);
    for (int i = 0; i < count(a); ++i) {
      const bool is_older = a[i] == b[i] && block_of(a[i]) != main.code.block;
      const Slot slot = slots[name].emplace_back(flow_.declare(is_older ? a[i] : nullptr));
      if (!is_older && yes.is_reachable) yes.code.changes[slot] = a[i];
      if (!is_older && no.is_reachable) no.code.changes[slot] = b[i];
    }
  }
  for (const auto& [name, value] : no.variables) {
    if (both_arrive && !joined.contains(name)) joined[name] = half_defined();
  }

  flow_.join(test, yes.code, no.code);
  for (const auto& [name, own] : slots) {
    auto next = own.begin();
    joined[name] = map_tensors(evaluator_, joined[name], [&](Value*) { return flow_.get(*next++); });
  }
  return joined;
}

Object Lowering::conditional(const Expr& expr, Value* test, Frame& frame) {
  constexpr std::string_view kResult = "the conditional expression";
  const auto arm = [&](int operand) {
    Path path;
    path.code = flow_.capture(
        [&] { path.variables[kResult] = to_run_time(evaluator_.evaluate(*expr.operands[operand], frame)); });
    return path;
  };
  Value* scalar = condition(Object::of(test));
  Path yes = arm(1);
  Path no = arm(2);
  evaluator_.at(expr.loc);
  const Object a = yes.variables[kResult];
  const Object b = no.variables[kResult];
  if (!are_alike(evaluator_, a, b)) {
    evaluator_.fail("the arms of this conditional differ: {} and {}", to_text(evaluator_, a), to_text(evaluator_, b));
  }
  if (!a.is_tensor()) return join(scalar, yes, no)[kResult];
  return Object::of(front::choose(emit_, flow_, scalar, {yes.code, a.tensor}, {no.code, b.tensor}, a.tensor->type));
}

}  // namespace tw::triton
