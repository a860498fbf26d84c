#include <set>
#include <utility>

#include "front/tilec/lowering.hpp"
#include "support/nesting.hpp"

namespace tw::tilec {

using ir::Fn;
using ir::Value;
using Kind = Stmt::Kind;

void Lowering::statement(const Stmt& stmt) {
  const Nesting nesting(stmt.loc);
  emit_.set_loc(stmt.loc);
  emit_.spend();
  switch (stmt.kind) {
    case Kind::Block: return statements(stmt.children, 0, count(stmt.children));
    case Kind::Expression: expression(*stmt.value); return;
    case Kind::Declaration: return declaration(*stmt.variable);
    case Kind::If:
    case Kind::IfConstexpr: return if_statement(stmt);
    case Kind::Loop:
    case Kind::DoLoop: return loop(stmt);
    case Kind::Switch: return switch_statement(stmt);
    case Kind::Label: return;
    case Kind::Break: return flow_.jump(frame().on_break);
    case Kind::Continue: return flow_.jump(frame().on_continue);
    case Kind::Return: return return_statement(stmt);
    case Kind::StaticAssert: return static_assertion(stmt);
  }
}

void Lowering::statements(const std::vector<const Stmt*>& list, int first, int last) {
  flow_.sequence(first, last, [&](int index) { statement(*list[index]); });
}

Value* Lowering::condition(const Expr& expr) {
  const Operand operand = value(expr);
  if (operand.type().size() != 1) {
    fail_at(expr.loc, "a condition must be a scalar, not {}; use ?: or a mask, or reduce it", spell(operand.type()));
  }
  emit_.set_loc(expr.loc);
  return emit_.truth(emit_.reshape(operand.value, {}));
}

void Lowering::if_statement(const Stmt& stmt) {
  const auto arm = [&](int index) {
    if (index < count(stmt.children)) statement(*stmt.children[index]);
  };
  if (stmt.kind == Kind::IfConstexpr) return arm(constant(*stmt.value, "the condition of 'if constexpr'") != 0 ? 0 : 1);
  flow_.branch(
      condition(*stmt.value), [&] { arm(0); }, [&] { arm(1); });
}

void Lowering::loop_body(const Stmt& stmt, Exit leave, Exit next) {
  Frame& own = frame();
  const Exit outer_break = std::exchange(own.on_break, leave);
  const Exit outer_continue = std::exchange(own.on_continue, next);
  statement(*stmt.children.front());
  own.on_break = outer_break;
  own.on_continue = outer_continue;
}

void Lowering::loop(const Stmt& stmt) {
  const bool tests_last = stmt.kind == Kind::DoLoop;
  // Macros wrap statements in `do ... while (0)`, which should cost nothing.
  if (tests_last && stmt.value->kind == Expr::Kind::Literal && stmt.value->literal.bits == 0) {
    flow_.with_exit([&](Exit end) { loop_body(stmt, end, end); });
    return;
  }

  front::Flow::Loop loop;
  for (const Variable* variable : stmt.assigned) {
    loop.carried.push_back(binding(*variable, stmt.loc).slot);
    flow_.set(loop.carried.back(), read_variable(*variable, stmt.loc).value);
  }
  const auto leave_unless_true = [&](Exit leave) {
    flow_.branch(
        condition(*stmt.value), [] {}, [&] { flow_.jump(leave); });
  };
  // The region of the test can pass no variable on, so a test that assigns one opens the body instead.
  const bool has_plain_test = stmt.value != nullptr && !tests_last && !stmt.test_assigns;
  loop.condition = [&] { return has_plain_test ? condition(*stmt.value) : emit_.integer({boolean}, 1); };
  loop.body = [&](Exit leave, Exit next) {
    if (stmt.test_assigns) leave_unless_true(leave);
    flow_.unless_jumped([&] { loop_body(stmt, leave, next); });
  };
  loop.step = [&](Exit leave) {
    if (stmt.step != nullptr) expression(*stmt.step);
    if (tests_last) leave_unless_true(leave);
  };
  flow_.loop(loop);
}

/// For each child of a switch that is a label, whether control enters there; null for the other children.
std::vector<Value*> Lowering::match_labels(const Stmt& stmt) {
  const Operand operand = value(*stmt.value);
  const ir::Type& written = operand.type();
  if (!written.is_scalar() || written.is_pointer() || is_float(written.dtype)) {
    fail_at(stmt.value->loc, "a switch needs an integer scalar, not {}", spell(written));
  }
  Value* selector = emit_.cast(operand.value, promoted(written.dtype));
  std::vector<Value*> matches(stmt.children.size());
  Value* any = emit_.integer({boolean}, 0);
  std::optional<int> fallback;
  std::set<Bits> seen;
  for (int i = 0; i < count(stmt.children); ++i) {
    const Stmt& label = *stmt.children[i];
    if (label.kind != Kind::Label) continue;
    if (label.value == nullptr) {
      if (std::exchange(fallback, i)) fail_at(label.loc, "the switch already has a default");
      continue;
    }
    constant(*label.value, "a case");
    Value* number = emit_.cast(value(*label.value).value, selector->type.dtype);
    if (!seen.insert(*ir::constant_bits(number)).second) fail_at(label.loc, "the switch already has this case");
    matches[i] = emit_.apply(Fn::Eq, {selector, number});
    any = emit_.apply(Fn::Or, {any, matches[i]});
  }
  if (fallback) matches[*fallback] = emit_.negate(any);
  return matches;
}

/// The statements after each label run if control entered there or earlier, and has not jumped since.
void Lowering::switch_statement(const Stmt& stmt) {
  const std::vector<Value*> matches = match_labels(stmt);
  Frame& own = frame();
  for (const Stmt* child : stmt.children) {
    if (child->kind == Kind::Declaration) own.variables[child->variable->index].slot = flow_.declare();
  }
  flow_.with_exit([&](Exit end) {
    const Exit outer = std::exchange(own.on_break, end);
    Value* entered = emit_.integer({boolean}, 0);
    for (int first = 0, last = 0; first < count(matches); first = last) {
      for (; first < count(matches) && matches[first] != nullptr; ++first) {
        entered = emit_.apply(Fn::Or, {entered, matches[first]});
      }
      for (last = first; last < count(matches) && matches[last] == nullptr;) ++last;
      flow_.unless_jumped([&] {
        flow_.branch(
            entered, [&] { statements(stmt.children, first, last); }, [] {});
      });
    }
    own.on_break = outer;
  });
}

void Lowering::static_assertion(const Stmt& stmt) {
  if (constant(*stmt.value, "the condition of static_assert") != 0) return;
  fail_at(stmt.loc, "static assertion failed{}{}", stmt.message.empty() ? "" : ": ", stmt.message);
}

}  // namespace tw::tilec
