#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Expr::Kind;

/// `suffix` is what follows the expression in the field, such as "=", "!r" or ":.3f".
std::string format_field(Heap& heap, const Object& value, std::string_view suffix) {
  const std::size_t colon = suffix.find(':');
  if (colon == std::string_view::npos) return to_text(heap, value, suffix.ends_with("!r"));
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

}  // namespace

Object Evaluator::evaluate(const Expr& expr, Frame& frame) {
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
      for (const Object& part : evaluate_items(expr.operands, frame)) text += part.text();
      return string(std::move(text));
    }
    case Kind::Tuple: return tuple(evaluate_items(expr.operands, frame));
    case Kind::List: return make(list_kind, {.items = evaluate_items(expr.operands, frame)});
    case Kind::Dict: return evaluate_dict(expr, frame);
    case Kind::Attribute: return attribute(operand(0), expr.text);
    case Kind::Subscript: {
      const Object container = operand(0);
      const Object index = operand(1);
      return container.is_tensor() ? subscript(*this, container.tensor, index) : item_of(*this, container, index);
    }
    case Kind::Slice: return record("slice", {{"start", operand(0)}, {"stop", operand(1)}, {"step", operand(2)}});
    case Kind::Call: {
      const Object callee = operand(0);
      if (callee.is(Object::Kind::Path)) refuse_unknown(*this, callee);
      Arguments arguments = evaluate_arguments(expr, frame);
      at(expr.loc);
      return call(callee, std::move(arguments));
    }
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
      return operand(is_true(*this, test) ? 1 : 2);
    }
    case Kind::Lambda: return define(*expr.function, frame);
    case Kind::Comprehension: {
      const Object all = expr.operands[0]->kind == Kind::Pair ? dict() : make(list_kind, {});
      Frame& inner = this->frame({frame.scope, frame.position, &frame, frame.is_kernel, frame.sees_libraries});
      comprehend(expr, 1, inner, all);
      return all;
    }
    case Kind::Walrus:
      if (frame.is_kernel) fail("':=' is not supported in a kernel");
      return frame.variables[expr.text] = operand(0);
    case Kind::Unsupported: fail("{} is not supported", expr.text);
    default: fail("this cannot stand here");
  }
}

Objects Evaluator::evaluate_items(const Exprs& items, Frame& frame) {
  Objects values;
  for (const Expr* item : items) {
    if (item->kind != Kind::Star) {
      values.push_back(evaluate(*item, frame));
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
      put(all, first, evaluate(*entry->operands[1], frame));
    } else {
      all = fold(*this, Operator::Or, all, first);
    }
  }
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
  if (op >= Operator::Is || (!left.is_tensor() && !right.is_tensor())) return fold(*this, op, left, right);
  return Object::of(binary(*this, op, left, right));
}

std::optional<Object> Evaluator::find_attribute(const Object& object, std::string_view name) {
  if (object.is(Object::Kind::Scope) || object.is(Object::Kind::Path)) return find_member(object, name);
  if (const Object* field = object.is(Object::Kind::Dict) ? nullptr : object.find(name)) return *field;
  if (const std::optional<Object> property = find_property(*this, object, name)) return property;
  if (object.is(Object::Kind::Native)) {
    const Object member = library_object(fmt::format("{}.{}", object.text(), name));
    return is_missing(member) ? std::nullopt : std::optional(member);
  }
  if (const Native* method = find_native(method_prefix(object) + std::string(name))) {
    return make(Object::Kind::Native, {.text = std::string(name), .items = {object}, .native = method});
  }
  // Constants are not wrapped, so the value of a constexpr or of an enumerator is the object itself.
  if (name == "value" && !object.is_tensor()) return object;
  if (name == "fn" && object.is(Object::Kind::Function)) return object;
  return std::nullopt;
}

Object Evaluator::attribute(const Object& object, std::string_view name) {
  if (const std::optional<Object> value = find_attribute(object, name)) return *value;
  fail("{} has no attribute '{}'", describe(object), name);
}

}  // namespace tw::triton
