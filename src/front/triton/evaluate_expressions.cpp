#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "front/triton/skipper.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Expr::Kind;

/// `suffix` is what follows the expression in the field, such as "=", "!r" or ":.3f".
std::string format_field(Heap& heap, const Object& value, std::string_view suffix) {
  const std::size_t colon = suffix.find(':');
  const bool has_other_meaning = colon != std::string_view::npos && value.is(Object::Kind::Real) &&
                                 !suffix.ends_with('f') && !suffix.ends_with('e') && !suffix.ends_with('g');
  if (has_other_meaning && heap.lowering == nullptr) heap.fail("the format '{}' is not supported", suffix);
  if (colon == std::string_view::npos)
    return to_text(heap, value, suffix.ends_with("!r") || (suffix.starts_with('=') && !suffix.ends_with("!s")));
  const std::string format = fmt::format("{{{}}}", suffix.substr(colon));
  constexpr std::size_t kLongestFormat = 8;
  try {
    if (format.size() > kLongestFormat) throw std::runtime_error("too long");
    if (value.is_whole()) return fmt::format(fmt::runtime(format), value.integer);
    if (value.is_number()) return fmt::format(fmt::runtime(format), value.real);
    return fmt::format(fmt::runtime(format), to_text(heap, value));
  } catch (const std::runtime_error&) {
    heap.fail("the format '{}' is not supported for {}", suffix, describe(value));
  }
}

/// The functions of `tl` double as methods of tensors.
std::string method_prefix(const Object& object) {
  switch (object.kind) {
    case Object::Kind::String: return "str:";
    case Object::Kind::Int: return "int:";
    case Object::Kind::Type: return "dtype:";
    case Object::Kind::Tensor: return "tl.";
    case Object::Kind::Tuple:
    case Object::Kind::List: return "list:";
    case Object::Kind::Dict: return "dict:";
    case Object::Kind::Record: return object.is_record("block pointer") ? "tl." : object.text() + ":";
    default: return ":";
  }
}

std::optional<Object> attribute_of_function(Heap& heap, const Object& function, std::string_view name) {
  const Stmt& definition = *function.cell->definition;
  if (name == "value") return function;
  if (!function.cell->is_jit) return std::nullopt;
  if (name == "arg_names") {
    Objects names;
    for (const Formal& formal : definition.formals) names.push_back(heap.string(std::string(formal.name)));
    return heap.list(std::move(names));
  }
  if (name == "__name__") return heap.string(function.text());
  if (name != "fn") return std::nullopt;
  if (function.items().empty()) return function;
  Cell inner = *function.cell;
  inner.items.erase(inner.items.begin());
  inner.is_jit = !inner.items.empty();
  return heap.make(Object::Kind::Function, std::move(inner));
}

}  // namespace

Object Evaluator::evaluate(const Expr& expr, Frame& frame) {
  const Object value = evaluate_unchecked(expr, frame);
  if (value.is(Object::Kind::Unknown) || (value.cell != nullptr && value.cell->doubt != nullptr)) {
    refuse_use(expr, frame, value);
  }
  return value;
}

/// Names the variable to bind: the last one of a module on the way to the value.
void Evaluator::refuse_use(const Expr& expr, Frame& frame, const Object& value) {
  const bool is_unknown = value.is(Object::Kind::Unknown);
  const Object cause = is_unknown ? value : unknown(value.cell->doubt->what());
  const std::string_view why = is_unknown ? "cannot be evaluated without running Python"
                                          : "may be changed by code that cannot be evaluated without running Python";
  Skipper skipper(*this, cause);
  const Expr* part = &expr;
  for (; part->kind == Kind::Attribute || part->kind == Kind::Subscript; part = part->operands[0]) {
    const std::string path = skipper.path_of(*part, frame);
    if (!path.empty()) refuse(cause, fmt::format("'{0}' {1}; bind it (--bind {0}=...)", path, why));
    if (part->kind == Kind::Attribute && skipper.names_module(*part->operands[0], frame)) break;
  }
  const Frame* holder = part->kind == Kind::Name ? holder_of(part->text, frame) : nullptr;
  const bool is_global = part->kind == Kind::Attribute || (holder != nullptr && holder->is_module());
  refuse(cause,
         is_global ? fmt::format("'{0}' {1}; bind it (--bind {0}=...)", part->text, why) : fmt::format("this {}", why));
}

Object Evaluator::evaluate_unchecked(const Expr& expr, Frame& frame) {
  const Nesting nesting(expr.loc);
  at(expr.loc);
  spend();
  const Object value = dispatch(expr, frame);
  if (value.is_number() && value.cell != nullptr) value.cell->was_read = true;
  at(expr.loc);
  return value;
}

Object Evaluator::dispatch(const Expr& expr, Frame& frame) {
  const auto operand = [&](int index) {
    const Object value = evaluate(*expr.operands[index], frame);
    at(expr.loc);
    return value;
  };
  const Object::Kind list_kind = frame.is_kernel ? Object::Kind::Tuple : Object::Kind::List;
  switch (expr.kind) {
    case Kind::Name: return lookup(expr.text, frame);
    case Kind::None: return {};
    case Kind::Bool: return Object::of_bool(expr.integer != 0);
    case Kind::Int: return Object::of_int(expr.integer);
    case Kind::Real: return Object::of_real(expr.real);
    case Kind::String: return string(expr.text);
    case Kind::Field: return string(format_field(*this, operand(0), expr.text));
    case Kind::Format: {
      std::string text;
      for (const Expr* part : expr.operands) text += evaluate(*part, frame).text();
      return string(std::move(text));
    }
    case Kind::Tuple: return tuple(evaluate_items(expr.operands, frame));
    case Kind::List:
      if (expr.bracket == '{' && !frame.is_kernel) return set(evaluate_items(expr.operands, frame));
      return make(list_kind, {.items = evaluate_items(expr.operands, frame)});
    case Kind::Dict: return evaluate_dict(expr, frame);
    case Kind::Attribute: return checked_for_reuse(attribute(operand(0), expr.text), expr.text);
    case Kind::Subscript: {
      const Object container = operand(0);
      const Object index = operand(1);
      if (!container.is(Object::Kind::Path) || container.text() != "sys.modules" || !index.is(Object::Kind::String)) {
        return checked_for_reuse(item(container, index), "this item");
      }
      if (is_in_try() || frame.scope == nullptr) refuse_unknown(*this, container);
      return index.text() == frame.scope->self.text() ? frame.scope->self : import_module(index.text(), *frame.scope);
    }
    case Kind::Slice: return record("slice", {{"start", operand(0)}, {"stop", operand(1)}, {"step", operand(2)}});
    case Kind::Call: return evaluate_call(expr, frame);
    case Kind::Unary: {
      const Object value = operand(0);
      return value.is_tensor() ? Object::of(unary(*this, expr.op, value.tensor)) : fold(*this, expr.op, value);
    }
    case Kind::Binary: {
      const Object left = operand(0);
      return operate(expr.op, left, operand(1));
    }
    case Kind::And:
    case Kind::Or: return evaluate_logical(expr, frame);
    case Kind::Conditional: {
      const Object test = operand(0);
      if (test.is_tensor() && !known_integer(test)) return lowering->conditional(expr, test.tensor, frame);
      return evaluate_unchecked(*expr.operands[is_true(*this, test) ? 1 : 2], frame);
    }
    case Kind::Lambda: return define(*expr.function, frame);
    case Kind::Comprehension: return evaluate_comprehension(expr, frame);
    case Kind::Walrus: {
      if (frame.is_kernel) fail("':=' is not supported in a kernel");
      Frame* own = &frame;
      while (own->owner == nullptr && own->parent != nullptr) own = own->parent;
      const Object value = operand(0);
      bind(target_of(expr.text, *own), expr.text, value);
      return value;
    }
    case Kind::Unsupported: fail("{} is not supported", expr.text);
    default: fail("this cannot stand here");
  }
}

Object Evaluator::evaluate_for_print(const Expr& expr, Frame& frame) {
  Objects parts;
  for (const Expr* part : expr.kind == Kind::Format ? expr.operands : Exprs{&expr}) {
    if (part->kind != Kind::Field) {
      parts.push_back(string(part->text));
      continue;
    }
    const Object value = evaluate(*part->operands[0], frame);
    const std::string format = part->text.substr(std::min(part->text.find(':'), part->text.size()));
    parts.push_back(tensors_of(*this, value).empty() ? string(format_field(*this, value, part->text))
                                                     : tuple({value, string(format)}));
  }
  return record("f-string", {{"parts", tuple(std::move(parts))}});
}

Objects Evaluator::evaluate_items(const Exprs& items, Frame& frame) {
  Objects values;
  for (const Expr* item : items) {
    if (item->kind != Kind::Star) {
      values.push_back(evaluate_or_skip(*item, frame));
      continue;
    }
    for (const Object& value : iterate(*this, evaluate(*item->operands[0], frame))) values.push_back(value);
  }
  return values;
}

Object Evaluator::evaluate_dict(const Expr& expr, Frame& frame) {
  Object all = dict();
  for (const Expr* entry : expr.operands) {
    const Object first = evaluate(*entry->operands[0], frame);
    if (entry->kind == Kind::Pair) {
      put(all, first, evaluate_or_skip(*entry->operands[1], frame));
    } else {
      all = fold(*this, Operator::Or, all, first);
    }
  }
  return all;
}

Object Evaluator::evaluate_comprehension(const Expr& expr, Frame& frame) {
  const bool is_dict = expr.operands[0]->kind == Kind::Pair;
  const Object all = is_dict ? dict() : make(frame.is_kernel ? Object::Kind::Tuple : Object::Kind::List, {});
  const int changed = last_change_;
  comprehend(expr, 1, this->frame({frame.scope, nullptr, &frame, frame.is_kernel, frame.sees_libraries}), all);
  if (is_dict || frame.is_kernel || expr.bracket == '[') return all;
  if (expr.bracket == '{') return set(all.items());
  if (last_change_ > std::max(changed, all.cell->born)) fail("only Python could tell how much of this generator runs");
  all.cell->flavor = Flavor::Iterator;
  return all;
}

void Evaluator::comprehend(const Expr& expr, int clause, Frame& frame, const Object& into) {
  const Nesting nesting(expr.loc);
  if (clause == count(expr.operands)) {
    const Expr& element = *expr.operands[0];
    const Object first = evaluate(element.kind == Kind::Pair ? *element.operands[0] : element, frame);
    if (element.kind == Kind::Pair) return put(into, first, evaluate(*element.operands[1], frame));
    return into.cell->items.push_back(first);
  }
  const Expr& next = *expr.operands[clause];
  if (next.kind != Kind::Loop) {
    if (is_true(*this, evaluate(next, frame))) comprehend(expr, clause + 1, frame, into);
    return;
  }
  for (const Object& item : iterate(*this, evaluate(*next.operands[1], frame))) {
    assign(*next.operands[0], item, frame);
    comprehend(expr, clause + 1, frame, into);
  }
}

/// Constants cut it short as in Python. Run-time operands are all evaluated, and combined element by element.
Object Evaluator::evaluate_logical(const Expr& expr, Frame& frame) {
  const bool is_and = expr.kind == Kind::And;
  std::optional<Object> combined;
  Object last;
  for (const Expr* operand : expr.operands) {
    last = evaluate(*operand, frame);
    if (!last.is_tensor()) {
      if (operand == expr.operands.back() && !combined) return last;
      if (is_true(*this, last) != is_and) return last;
    } else if (combined) {
      front::Emitter& emit = lowering->emit();
      const ir::Values both = {emit.truth(combined->tensor), emit.truth(last.tensor)};
      combined = Object::of(emit.elementwise(is_and ? ir::Fn::And : ir::Fn::Or, both));
    } else {
      combined = last;
    }
  }
  return *combined;
}

Object Evaluator::operate(Operator op, const Object& left, const Object& right) {
  const bool compares_with_none = (op == Operator::Eq || op == Operator::Ne) && (left.is_none() || right.is_none());
  if (compares_with_none) op = op == Operator::Eq ? Operator::Is : Operator::IsNot;
  if (op >= Operator::In && right.is_record("namespace") && left.is(Object::Kind::String)) {
    return Object::of_bool(find_for_certain(*right.cell->closure, left.text()).has_value() == (op == Operator::In));
  }
  if (op >= Operator::Is || (!left.is_tensor() && !right.is_tensor())) return fold(*this, op, left, right);
  return Object::of(binary(*this, op, left, right));
}

std::optional<Object> Evaluator::find_attribute(const Object& object, std::string_view name) {
  if (object.is(Object::Kind::Scope) || object.is_opaque()) return find_member(object, name);
  if (object.is(Object::Kind::Function)) return attribute_of_function(*this, object, name);
  if (const Object* field = object.is(Object::Kind::Dict) ? nullptr : object.find(name)) return *field;
  if (const std::optional<Object> property = find_property(*this, object, name)) return property;
  if (const std::optional<Object> member = find_in_aggregate(*this, object, name)) return member;
  if (object.is(Object::Kind::Native)) {
    const Object member = library_object(fmt::format("{}.{}", object.text(), name));
    return is_missing(member) ? std::nullopt : std::optional(member);
  }
  if (const Native* method = find_native(method_prefix(object) + std::string(name))) {
    return make(Object::Kind::Native, {.text = std::string(name), .items = {object}, .native = method});
  }
  // Constants are not wrapped, so the value of a constexpr or of an enumerator is the object itself.
  if (name == "value" && !object.is_tensor() && !object.is_record("SimpleNamespace")) return object;
  return std::nullopt;
}

Object Evaluator::attribute(const Object& object, std::string_view name) {
  const std::optional<Object> value = find_attribute(object, name);
  if (!value) {
    fail("{} has no attribute '{}'{}", describe(object), name,
         object.is_tensor() ? suggestion_for(fmt::format("tl.{}", name)) : "");
  }
  if (!is_in_try()) return *value;
  if (is_absent(*value)) raise("AttributeError", fmt::format("there is no '{}'", value->text()));
  if (is_missing(*value)) refuse_unknown(*this, *value);
  if (object.is(Object::Kind::Scope)) find_for_certain(*object.cell->scope->names, name);
  return *value;
}

Object Evaluator::item(const Object& container, const Object& index) {
  if (container.is_tensor()) return subscript(*this, container.tensor, index);
  if (container.is(Object::Kind::Scope) && container.cell->scope->members != Scope::Members::Plain) {
    return item_of(*this, {Object::Kind::Dict, container.cell}, index);
  }
  if (!container.is_record("namespace") || !index.is(Object::Kind::String)) return item_of(*this, container, index);
  if (const std::optional<Object> value = find_for_certain(*container.cell->closure, index.text())) return *value;
  raise("KeyError", fmt::format("'{}' is not set", index.text()));
}

}  // namespace tw::triton
