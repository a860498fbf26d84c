#include <algorithm>
#include <utility>

#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "front/triton/skipper.hpp"

namespace tw::triton {

using Kind = Object::Kind;

Object Evaluator::evaluate_call(const Expr& call, Frame& frame) {
  const Object callee = evaluate(*call.operands[0], frame);
  at(call.loc);
  if (callee.is(Kind::Path)) refuse_unknown(*this, callee);
  if (callee.is(Kind::Native) && callee.text() == "globals" && frame.scope != nullptr && !frame.is_kernel) {
    return namespace_of(*frame.scope->names);
  }
  const bool prints = lowering != nullptr && callee.is(Kind::Native) &&
                      (callee.text() == "print" || callee.text() == "tl.device_print");
  Arguments arguments;
  for (int i = 1; i < count(call.operands); ++i) {
    const Expr& argument = *call.operands[i];
    if (argument.kind == Expr::Kind::Keyword) {
      arguments.keywords.emplace_back(argument.text, evaluate_or_skip(*argument.operands[0], frame));
    } else if (argument.kind == Expr::Kind::DoubleStar) {
      const Object more = evaluate(*argument.operands[0], frame);
      if (!more.is(Kind::Dict)) fail("'**' needs a dict, not {}", describe(more));
      for (int k = 0; k < count(more.items()); ++k) {
        if (!more.cell->keys[k].is(Kind::String)) fail("a keyword must be a string");
        arguments.keywords.emplace_back(more.cell->keys[k].text(), more.items()[k]);
      }
    } else if (prints && (argument.kind == Expr::Kind::Format || argument.kind == Expr::Kind::Field)) {
      arguments.positional.push_back(evaluate_for_print(argument, frame));
    } else {
      for (const Object& value : evaluate_items({&argument}, frame)) arguments.positional.push_back(value);
    }
  }
  at(call.loc);
  return this->call(callee, std::move(arguments));
}

Object Evaluator::call(const Object& callee, Arguments arguments) {
  if (callee.is_opaque()) refuse_unknown(*this, callee);
  if (callee.is(Kind::Function) && callee.cell->memo != nullptr) return call_cached(callee, std::move(arguments));
  if (callee.is(Kind::Function)) return call_function(callee, std::move(arguments));
  if (callee.is(Kind::Scope) && callee.cell->scope->hosted) return call_host(callee, arguments);
  if (callee.is(Kind::Scope) && callee.cell->definition != nullptr) return instantiate(callee, std::move(arguments));
  if (callee.is_record(kAggregateClass)) return make_aggregate(*this, callee, std::move(arguments));
  if (callee.is(Kind::Native)) {
    if (callee.text() == "print" && lowering == nullptr) return {};
    arguments.positional.insert(arguments.positional.begin(), callee.items().begin(), callee.items().end());
    return call_native(*this, *callee.cell->native, callee.text(), std::move(arguments));
  }
  const bool decorates = callee.is_record("jit") || callee.is_record("autotune") || callee.is_record("heuristics");
  if (!decorates || arguments.positional.size() != 1) fail("cannot call {}", describe(callee));
  const Object& function = arguments.positional[0];
  if (function.is_opaque()) refuse_unknown(*this, function);
  // A host's function counts as a kernel before it is decorated.
  const auto is_decorated = [&] { return callee.is_record("jit") ? !function.items().empty() : function.cell->is_jit; };
  if (!function.is(Kind::Function) || function.cell->memo != nullptr || is_decorated() == callee.is_record("jit")) {
    fail("triton.{} cannot decorate {}", callee.text(), describe(function));
  }
  Cell decorated = *function.cell;
  decorated.is_jit = true;
  decorated.items.insert(decorated.items.begin(), callee);
  return make(Kind::Function, std::move(decorated));
}

Frame& Evaluator::frame_for(const Object& function) {
  Frame* outer = function.cell->closure;
  // A method does not see the names of its class.
  while (outer->owner != nullptr && outer->owner->kind == Stmt::Kind::Class) outer = outer->parent;
  return frame({outer->scope, function.cell->definition, outer, function.cell->is_jit, outer->sees_libraries});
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
    } else if (function.cell->is_builtin && is_triton_internal(formal.name)) {
      variable = record("stand-in for Triton's own compiler", {});
    } else if (formal.default_value != nullptr) {
      variable = default_of(function, formal);
      at(site);
    } else {
      fail("argument '{}' of '{}' is missing", formal.name, name);
    }
  }
  if (next != arguments.positional.end()) fail("'{}' cannot take {} arguments", name, arguments.positional.size());
  std::erase_if(arguments.keywords, [](const auto& keyword) { return is_triton_internal(keyword.first); });
  if (!arguments.keywords.empty()) fail("'{}' has no parameter '{}'", name, arguments.keywords[0].first);
  return callee;
}

Object Evaluator::call_cached(const Object& function, Arguments arguments) {
  const Object memo{Kind::Dict, function.cell->memo};
  const Object key = tuple({tuple(arguments.positional), dict(arguments.keywords)});
  if (const std::optional<int> known = index_of(*this, memo.keys(), key)) return memo.items()[*known];
  const Object result = call_function(function, std::move(arguments));
  put(memo, key, result);
  return result;
}

Object Evaluator::call_function(const Object& function, Arguments arguments) {
  if (function.cell->definition->is_generator && !function.cell->is_jit) {
    fail("'{}' is a generator or a coroutine, which cannot be evaluated without running Python", function.text());
  }
  Frame& callee = bind_arguments(function, std::move(arguments));
  if (function.cell->is_jit) {
    if (lowering == nullptr) fail("'{}' is a @triton.jit function, so only a kernel can call it", function.text());
    return lowering->inline_call(*function.cell->definition, callee);
  }
  for (const auto& [name, value] : callee.variables) {
    if (lowering != nullptr && !callee.sees_libraries && !function.cell->is_builtin &&
        !tensors_of(*this, value).empty()) {
      fail("'{}' is not a @triton.jit function, so its argument '{}' must be a constant", function.text(), name);
    }
  }
  Object result;
  try {
    execute(function.cell->definition->body, callee, result);
  } catch (const Raised&) {
    throw;
  } catch (const KernelError& error) {
    if (mode_.loading != nullptr) abandoned_.push_back(&callee);
    result = excuse(error);
    Skipper(*this, result).skip(result, Reach::None);
  }
  return result;
}

}  // namespace tw::triton
