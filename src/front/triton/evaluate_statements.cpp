// Statements outside kernels: those of a module that a name depends on, and those of the functions that they call.
#include <algorithm>

#include "front/triton/evaluator.hpp"
#include "support/nesting.hpp"

namespace tw::triton {

using Kind = Stmt::Kind;

void Evaluator::unpack(const Expr& target, const Object& value, Frame& frame) {
  const Objects items = iterate(*this, value);
  const Exprs& parts = target.operands;
  const auto is_star = [](const Expr* part) { return part->kind == Expr::Kind::Star; };
  const int stars = static_cast<int>(std::count_if(parts.begin(), parts.end(), is_star));
  const int surplus = count(items) - (count(parts) - stars);
  if (surplus < 0 || stars > 1 || (stars == 0 && surplus > 0)) {
    fail("cannot unpack {} values into {}", items.size(), parts.size());
  }
  auto next = items.begin();
  for (const Expr* part : parts) {
    if (!is_star(part)) {
      assign(*part, *next++, frame);
      continue;
    }
    assign(*part->operands[0], tuple({next, next + surplus}), frame);
    next += surplus;
  }
}

void Evaluator::assign(const Expr& target, const Object& value, Frame& frame) {
  const Nesting nesting(target.loc);
  at(target.loc);
  if (target.kind == Expr::Kind::Name) {
    frame.variables[target.text] = value;
    return;
  }
  if (target.kind == Expr::Kind::Tuple || target.kind == Expr::Kind::List) return unpack(target, value, frame);
  if (target.kind != Expr::Kind::Subscript && target.kind != Expr::Kind::Attribute) fail("this cannot be assigned to");

  const Object container = evaluate(*target.operands[0], frame);
  if (target.kind == Expr::Kind::Attribute) {
    if (frame.is_kernel || !container.is(Object::Kind::Record))
      fail("cannot set an attribute of {}", describe(container));
    return put(container, string(target.text), value);
  }
  if (container.is_tensor()) fail("part of a tensor cannot be assigned to; use tl.where");
  const Object index = evaluate(*target.operands[1], frame);
  if (container.is(Object::Kind::Dict) && !frame.is_kernel) return put(container, index, value);
  if (!container.is_sequence()) fail("cannot assign to an item of {}", describe(container));
  // A kernel's values never change in place, because both arms of a branch start from them.
  const Object changed = frame.is_kernel ? make(container.kind, *container.cell) : container;
  changed.cell->items[position_in(*this, changed.items().size(), index)] = value;
  if (frame.is_kernel) assign(*target.operands[0], changed, frame);
}

Evaluator::Signal Evaluator::execute(const Suite& suite, Frame& frame, Object& result) {
  for (const Stmt* stmt : suite) {
    if (const Signal signal = execute(*stmt, frame, result); signal != Signal::None) return signal;
  }
  return Signal::None;
}

Evaluator::Signal Evaluator::execute(const Stmt& stmt, Frame& frame, Object& result) {
  const Nesting nesting(stmt.loc);
  at(stmt.loc);
  spend();
  switch (stmt.kind) {
    case Kind::Pass: break;
    case Kind::Expression: evaluate(*stmt.value, frame); break;
    case Kind::Assign: {
      const Object value = evaluate(*stmt.value, frame);
      for (const Expr* target : stmt.targets) assign(*target, value, frame);
      break;
    }
    case Kind::Import: {
      const Object imported = import_statement(stmt, *frame.scope);
      // At the top of a file, a module that is missing matters only when something of it is used.
      if (frame.position == nullptr && is_missing(imported)) refuse_unknown(*this, imported);
      frame.variables[stmt.name] = imported;
      break;
    }
    case Kind::If:
      return execute(is_true(*this, evaluate(*stmt.value, frame)) ? stmt.body : stmt.orelse, frame, result);
    case Kind::While:
    case Kind::For: return execute_loop(stmt, frame, result);
    case Kind::Try: {
      Signal signal = Signal::None;
      const auto body = [&] {
        signal = execute(stmt.body, frame, result);
        return Object();
      };
      if (stmt.handler.empty()) {
        body();
      } else if (!attempt(body)) {
        return execute(stmt.handler, frame, result);
      }
      return signal != Signal::None ? signal : execute(stmt.orelse, frame, result);
    }
    case Kind::With: return execute(stmt.body, frame, result);
    case Kind::Function:
    case Kind::Class: frame.variables[stmt.name] = define(stmt, frame); break;
    case Kind::Return: result = stmt.value != nullptr ? evaluate(*stmt.value, frame) : Object(); return Signal::Return;
    case Kind::Assert:
      if (!is_true(*this, evaluate(*stmt.value, frame))) fail("this assertion fails");
      break;
    case Kind::Raise: fail("this raises an exception");
    case Kind::Break: return Signal::Break;
    case Kind::Continue: return Signal::Continue;
    case Kind::Unsupported: fail("'{}' is not supported", stmt.name);
  }
  return Signal::None;
}

Evaluator::Signal Evaluator::execute_loop(const Stmt& stmt, Frame& frame, Object& result) {
  const bool is_for = stmt.kind == Kind::For;
  const Objects items = is_for ? iterate(*this, evaluate(*stmt.value, frame)) : Objects();
  for (int i = 0; is_for ? i < count(items) : is_true(*this, evaluate(*stmt.value, frame)); ++i) {
    if (is_for) assign(*stmt.targets[0], items[i], frame);
    const Signal signal = execute(stmt.body, frame, result);
    if (signal == Signal::Break) return Signal::None;
    if (signal == Signal::Return) return signal;
  }
  return execute(stmt.orelse, frame, result);
}

}  // namespace tw::triton
