#include <algorithm>
#include <utility>

#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {

using Kind = Object::Kind;

Arguments Evaluator::evaluate_arguments(const Expr& call, Frame& frame) {
  Arguments arguments;
  for (int i = 1; i < count(call.operands); ++i) {
    const Expr& argument = *call.operands[i];
    if (argument.kind == Expr::Kind::Keyword) {
      arguments.keywords.emplace_back(argument.text, evaluate(*argument.operands[0], frame));
    } else if (argument.kind == Expr::Kind::DoubleStar) {
      const Object more = evaluate(*argument.operands[0], frame);
      if (!more.is(Kind::Dict)) fail("'**' needs a dict, not {}", describe(more));
      for (int k = 0; k < count(more.items()); ++k) {
        if (!more.cell->keys[k].is(Kind::String)) fail("a keyword must be a string");
        arguments.keywords.emplace_back(more.cell->keys[k].text(), more.items()[k]);
      }
    } else {
      for (const Object& value : evaluate_items({&argument}, frame)) arguments.positional.push_back(value);
    }
  }
  return arguments;
}

Object Evaluator::call(const Object& callee, Arguments arguments) {
  if (callee.is(Kind::Path)) refuse_unknown(*this, callee);
  if (callee.is(Kind::Function)) return call_function(callee, std::move(arguments));
  if (callee.is(Kind::Scope) && callee.cell->scope->hosted) return call_host(callee, arguments);
  if (callee.is(Kind::Scope) && callee.cell->definition != nullptr) return instantiate(callee, std::move(arguments));
  if (callee.is(Kind::Native)) {
    arguments.positional.insert(arguments.positional.begin(), callee.items().begin(), callee.items().end());
    return call_native(*this, *callee.cell->native, callee.text(), std::move(arguments));
  }
  const bool decorates = callee.is_record("jit") || callee.is_record("autotune") || callee.is_record("heuristics");
  if (!decorates || arguments.positional.size() != 1 || !arguments.positional[0].is(Kind::Function)) {
    fail("cannot call {}", describe(callee));
  }
  Cell decorated = *arguments.positional[0].cell;
  decorated.is_jit |= callee.is_record("jit");
  decorated.items.insert(decorated.items.begin(), callee);
  return make(Kind::Function, std::move(decorated));
}

bool Evaluator::is_jit_decorator(const Expr& decorator, Frame& frame) {
  const Expr& name = decorator.kind == Expr::Kind::Call ? *decorator.operands[0] : decorator;
  if (name.text.find("jit") == std::string::npos) return false;
  const std::optional<Object> value = attempt([&] { return evaluate(name, frame); });
  return value && value->is(Kind::Native) && value->text() == "triton.jit";
}

Object Evaluator::define(const Stmt& definition, Frame& frame) {
  Cell cell{.text = std::string(definition.name), .definition = &definition, .closure = &frame};
  if (definition.kind == Stmt::Kind::Class) {
    cell.scope = &scopes_.emplace_back(Scope{.body = &definition.body, .outer = &frame});
    if (frame.scope != nullptr) cell.scope->place.file = frame.scope->place.file;
    return make(Kind::Scope, std::move(cell));
  }
  cell.is_jit = frame.is_kernel;
  for (const Expr* decorator : definition.decorators) cell.is_jit |= is_jit_decorator(*decorator, frame);
  return make(Kind::Function, std::move(cell));
}

Frame& Evaluator::frame_for(const Object& function) {
  Frame& closure = *function.cell->closure;
  Scope* scope = closure.scope;
  // A method does not see the names of its class.
  while (scope != nullptr && scope->outer != nullptr) scope = scope->outer->scope;
  Frame* parent = closure.position != nullptr && closure.parent == nullptr ? nullptr : &closure;
  return frame({scope, nullptr, parent, function.cell->is_jit, closure.sees_libraries});
}

Frame& Evaluator::bind_arguments(const Object& function, Arguments arguments) {
  const Loc site = loc_;
  const std::string& name = function.text();
  Frame& callee = frame_for(function);
  auto next = arguments.positional.begin();
  for (const Formal& formal : function.cell->definition->formals) {
    const auto is_its = [&](const auto& keyword) { return keyword.first == formal.name; };
    const auto keyword = std::find_if(arguments.keywords.begin(), arguments.keywords.end(), is_its);
    Object& variable = callee.variables[formal.name];
    if (formal.kind == Formal::Kind::Rest) {
      variable = tuple({std::exchange(next, arguments.positional.end()), arguments.positional.end()});
    } else if (formal.kind == Formal::Kind::Keywords) {
      variable = dict(std::exchange(arguments.keywords, {}));
    } else if (formal.kind == Formal::Kind::Plain && next != arguments.positional.end()) {
      if (keyword != arguments.keywords.end()) fail("argument '{}' of '{}' is given twice", formal.name, name);
      variable = *next++;
    } else if (keyword != arguments.keywords.end()) {
      variable = keyword->second;
      arguments.keywords.erase(keyword);
    } else if (formal.default_value != nullptr) {
      variable = default_of(function, formal);
      at(site);
    } else {
      fail("argument '{}' of '{}' is missing", formal.name, name);
    }
  }
  if (next != arguments.positional.end()) fail("'{}' cannot take {} arguments", name, arguments.positional.size());
  if (!arguments.keywords.empty()) fail("'{}' has no parameter '{}'", name, arguments.keywords[0].first);
  return callee;
}

Object Evaluator::call_function(const Object& function, Arguments arguments) {
  Frame& callee = bind_arguments(function, std::move(arguments));
  if (function.cell->is_jit) {
    if (lowering == nullptr) fail("'{}' is a @triton.jit function, so only a kernel can call it", function.text());
    return lowering->inline_call(*function.cell->definition, callee);
  }
  for (const auto& [name, value] : callee.variables) {
    if (lowering != nullptr && !callee.sees_libraries && !tensors_of(*this, value).empty()) {
      fail("'{}' is not a @triton.jit function, so its argument '{}' must be a constant", function.text(), name);
    }
  }
  Object result;
  execute(function.cell->definition->body, callee, result);
  return result;
}

/// Of the classes that a file defines, only named tuples have instances here.
Object Evaluator::instantiate(const Object& of_class, Arguments arguments) {
  const Stmt& definition = *of_class.cell->definition;
  if (definition.targets.empty() || definition.targets[0]->text != "NamedTuple") {
    fail("an instance of the class '{}' cannot be made without running Python", definition.name);
  }
  Keywords fields;
  for (const Stmt* stmt : definition.body) {
    const bool has_default = stmt->kind == Stmt::Kind::Assign && stmt->extra != nullptr;
    if (!has_default && (stmt->kind != Stmt::Kind::Pass || stmt->name.empty())) continue;
    const std::string_view name = has_default ? std::string_view(stmt->targets[0]->text) : stmt->name;
    std::optional<Object> value;
    if (fields.size() < arguments.positional.size()) value = arguments.positional[fields.size()];
    for (const auto& keyword : arguments.keywords) {
      if (keyword.first == name) value = keyword.second;
    }
    std::erase_if(arguments.keywords, [&](const auto& keyword) { return keyword.first == name; });
    if (!value && !has_default) fail("the field '{}' of '{}' is missing", name, definition.name);
    fields.emplace_back(name, value ? *value : attribute(of_class, name));
  }
  if (fields.size() < arguments.positional.size() || !arguments.keywords.empty()) {
    fail("these are not the fields of '{}'", definition.name);
  }
  Object instance = dict(fields);
  instance.kind = Kind::Tuple;
  return instance;
}

}  // namespace tw::triton
