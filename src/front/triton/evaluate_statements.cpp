// Statements outside kernels: those of modules, and those of the functions that they call.
#include <algorithm>

#include "front/triton/natives.hpp"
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
    raise("ValueError", fmt::format("cannot unpack {} values into {}", items.size(), parts.size()));
  }
  auto next = items.begin();
  for (const Expr* part : parts) {
    if (!is_star(part)) {
      assign(*part, *next++, frame);
      continue;
    }
    assign(*part->operands[0],
           make(frame.is_kernel ? Object::Kind::Tuple : Object::Kind::List, {.items = {next, next + surplus}}), frame);
    next += surplus;
  }
}

void Evaluator::set_attribute(const Object& object, std::string_view name, const Object& value) {
  const Object key = string(std::string(name));
  if (object.is(Object::Kind::Scope) && !object.cell->scope->hosted) {
    Scope& scope = *object.cell->scope;
    if (scope.state == Scope::State::Waiting) run_module(scope, true);
    return bind(*scope.names, key.text(), value);
  }
  if (object.is(Object::Kind::Path) && fence_ == 0) {
    const std::string path = canonical_path(fmt::format("{}.{}", object.text(), name));
    if (!bindings_.contains(path)) library_objects_[path] = value;
    return;
  }
  if (!object.is(Object::Kind::Record) || !is_mutable(object)) fail("cannot set an attribute of {}", describe(object));
  will_change(object);
  put(object, key, value);
}

void Evaluator::set_item(const Object& container, const Object& index, const Object& value) {
  if (container.is_record("namespace") && index.is(Object::Kind::String)) {
    Frame& names = *container.cell->closure;
    if (&names == environment_ && !value.is(Object::Kind::String)) fail("a variable cannot be {}", describe(value));
    return bind(names, index.text(), value);
  }
  if (!container.is(Object::Kind::Dict) && !container.is(Object::Kind::List)) {
    fail("cannot assign to an item of {}", describe(container));
  }
  will_change(container);
  if (container.is(Object::Kind::Dict)) return put(container, index, value);
  container.cell->items[position_in(*this, container.items().size(), index)] = value;
}

Object Evaluator::remove_item(const Object& container, const Object& index) {
  const Object removed = item(container, index);
  if (container.is_record("namespace") && container.cell->closure == environment_) {
    bind(*environment_, index.text(), {});
    return removed;
  }
  const bool is_dict = container.is(Object::Kind::Dict);
  if (!is_dict && (!container.is(Object::Kind::List) || container.cell->flavor != Flavor::Plain)) {
    fail("cannot remove an item of {}", describe(container));
  }
  will_change(container);
  Cell& cell = *container.cell;
  const int position = is_dict ? *index_of(*this, cell.keys, index) : position_in(*this, cell.items.size(), index);
  cell.items.erase(cell.items.begin() + position);
  if (is_dict) cell.keys.erase(cell.keys.begin() + position);
  return removed;
}

void Evaluator::remove(const Expr& target, Frame& frame) {
  const Nesting nesting(target.loc);
  if (target.kind == Expr::Kind::Subscript) {
    const Object container = evaluate(*target.operands[0], frame);
    remove_item(container, evaluate(*target.operands[1], frame));
  } else if (target.kind == Expr::Kind::Tuple || target.kind == Expr::Kind::List) {
    for (const Expr* part : target.operands) remove(*part, frame);
  } else if (target.kind == Expr::Kind::Name && &target_of(target.text, frame) == &frame && !is_in_try()) {
    frame.variables.erase(target.text);
  } else {
    fail("this cannot be deleted without running Python");
  }
}

void Evaluator::assign(const Expr& target, const Object& value, Frame& frame) {
  const Nesting nesting(target.loc);
  at(target.loc);
  if (target.kind == Expr::Kind::Name) {
    if (!frame.is_kernel) return bind(target_of(target.text, frame), target.text, value);
    frame.variables[target.text] = value;
    return;
  }
  if (target.kind == Expr::Kind::Tuple || target.kind == Expr::Kind::List) return unpack(target, value, frame);
  if (target.kind != Expr::Kind::Subscript && target.kind != Expr::Kind::Attribute) fail("this cannot be assigned to");

  const Object container = evaluate(*target.operands[0], frame);
  if (target.kind == Expr::Kind::Attribute) {
    if (frame.is_kernel) fail("cannot set an attribute of {}", describe(container));
    return set_attribute(container, target.text, value);
  }
  if (container.is_tensor()) fail("part of a tensor cannot be assigned to; use tl.where");
  const Object index = evaluate(*target.operands[1], frame);
  if (!frame.is_kernel) return set_item(container, index, value);
  if (!container.is_sequence()) fail("cannot assign to an item of {}", describe(container));
  // A kernel's values never change in place, because both arms of a branch start from them.
  const Object changed = make(container.kind, *container.cell);
  changed.cell->items[position_in(*this, changed.items().size(), index)] = value;
  assign(*target.operands[0], changed, frame);
}

void Evaluator::execute_assignment(const Stmt& stmt, Frame& frame) {
  if (stmt.value->kind == Expr::Kind::Comprehension && stmt.value->bracket == '(' &&
      stmt.targets[0]->kind == Expr::Kind::Name) {
    fail("only Python could tell when this generator runs; make it a list");
  }
  if (!stmt.is_augmented) {
    const Object value = evaluate_or_skip(*stmt.value, frame);
    for (const Expr* target : stmt.targets) assign(*target, value, frame);
    return;
  }
  const Expr& target = *stmt.targets[0];
  const bool is_item = target.kind == Expr::Kind::Subscript;
  const bool is_attribute = target.kind == Expr::Kind::Attribute;
  const Object holder = is_item || is_attribute ? evaluate(*target.operands[0], frame) : Object();
  const Object index = is_item ? evaluate(*target.operands[1], frame) : Object();
  const Object old =
      is_item ? item(holder, index) : (is_attribute ? attribute(holder, target.text) : evaluate(target, frame));
  const Object right = evaluate(*stmt.value->operands[1], frame);
  at(stmt.value->loc);
  Object value = operate(stmt.value->op, old, right);
  if ((old.is(Object::Kind::List) && old.text().empty()) || old.is(Object::Kind::Dict)) {
    will_change(old);
    old.cell->items = value.items();
    old.cell->keys = value.keys();
    value = old;
  }
  if (is_item) return set_item(holder, index, value);
  if (is_attribute) return set_attribute(holder, target.text, value);
  assign(target, value, frame);
}

Evaluator::Signal Evaluator::execute(std::span<const Stmt* const> suite, Frame& frame, Object& result) {
  for (const Stmt* stmt : suite) {
    if (may_skip() && !stmt->jumps_out()) {
      execute_or_skip(*stmt, frame);
    } else if (const Signal signal = execute(*stmt, frame, result); signal != Signal::None) {
      return signal;
    }
  }
  return Signal::None;
}

Evaluator::Signal Evaluator::execute(const Stmt& stmt, Frame& frame, Object& result) {
  const Nesting nesting(stmt.loc);
  at(stmt.loc);
  spend();
  switch (stmt.kind) {
    case Kind::Pass:
    case Kind::Except:
    case Kind::Declaration: break;
    case Kind::Expression:
      if (!is_ellipsis(stmt)) evaluate_unchecked(*stmt.value, frame);
      break;
    case Kind::Assign: execute_assignment(stmt, frame); break;
    case Kind::Delete: remove(*stmt.targets[0], frame); break;
    case Kind::Import:
      if (stmt.member == "*") {
        import_all(stmt, frame);
      } else {
        const Object imported = import_statement(stmt, *frame.scope);
        bind(target_of(stmt.name, frame), stmt.name, imported);
      }
      break;
    case Kind::If: return execute_if(stmt, frame, result);
    case Kind::While:
    case Kind::For: return execute_loop(stmt, frame, result);
    case Kind::Try: return execute_try(stmt, frame, result);
    case Kind::Finally: return execute_finally(stmt, frame, result);
    case Kind::With: return execute_with(stmt, frame, result);
    case Kind::Function:
    case Kind::Class: {
      const Object defined = define_decorated(stmt, frame);
      bind(target_of(stmt.name, frame), stmt.name, defined);
      break;
    }
    case Kind::Return:
      result = stmt.value != nullptr ? evaluate_or_skip(*stmt.value, frame) : Object();
      return Signal::Return;
    case Kind::Assert:
      if (!is_true(*this, evaluate(*stmt.value, frame))) raise("AssertionError", "this assertion fails");
      break;
    case Kind::Raise: execute_raise(stmt, frame);
    case Kind::Break: return Signal::Break;
    case Kind::Continue: return Signal::Continue;
    case Kind::Unsupported: fail("'{}' is not supported", stmt.name);
  }
  return Signal::None;
}

Evaluator::Signal Evaluator::execute_loop(const Stmt& stmt, Frame& frame, Object& result) {
  const bool is_for = stmt.kind == Kind::For;
  const Object source = is_for ? evaluate(*stmt.value, frame) : Object();
  // A list may change while a loop goes through it.
  const bool is_list = source.is(Object::Kind::List) && source.cell->flavor == Flavor::Plain;
  const Object items = !is_for || is_list ? source : tuple(iterate(*this, source));
  for (int i = 0; is_for ? i < count(items.items()) : is_true(*this, evaluate(*stmt.value, frame)); ++i) {
    if (is_for) assign(*stmt.targets[0], Object(items.items()[i]), frame);
    const Signal signal = execute(stmt.body, frame, result);
    if (signal == Signal::Break) return Signal::None;
    if (signal == Signal::Return) return signal;
  }
  return execute(stmt.orelse, frame, result);
}

}  // namespace tw::triton
