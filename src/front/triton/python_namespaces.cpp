// The built-ins that get at variables and functions by name, and the methods of `os.environ` and `globals()`.
#include <algorithm>

#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

/// What `tl` lacks here counts as absent. Of another library's attributes, or of a list's, not all are known.
std::optional<Object> find_if_present(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Object& object = call[0];
  const bool is_own_scope = object.is(Kind::Scope) && !object.cell->scope->hosted;
  if (is_own_scope) evaluator.find_for_certain(*object.cell->scope->names, call.word(1));
  const std::optional<Object> value = evaluator.find_attribute(object, call.word(1));
  if (value && is_absent(*value)) return std::nullopt;
  if (value && (value->is(Kind::Unknown) || evaluator.is_missing(*value))) refuse_unknown(evaluator, *value);
  const auto is_plain = [](const Object& base) { return base.is(Kind::Scope); };
  const bool is_complete =
      is_own_scope ? !call.word(1).starts_with("__") && std::ranges::all_of(object.cell->scope->bases, is_plain)
                   : evaluator.lowering != nullptr || object.is_none() || object.is(Kind::Native) ||
                         object.is_record("SimpleNamespace");
  if (!value && !is_complete)
    evaluator.fail("only Python could tell whether {} has '{}'", describe(object), call.word(1));
  return value;
}

Object getattr(Call& call) {
  if (call.rest.empty()) return call.evaluator.attribute(call[0], call.word(1));
  return find_if_present(call).value_or(call.rest[0]);
}

Object setattr(Call& call) {
  call.evaluator.set_attribute(call[0], call.word(1), call[2]);
  return {};
}

Object callable(Call& call) {
  const Object& object = call[0];
  if (object.is_opaque()) refuse_unknown(call.evaluator, object);
  if (object.is(Kind::Scope) && object.cell->definition == nullptr) call.refuse(0, "no module");
  return Object::of_bool(object.is(Kind::Function) || object.is(Kind::Native) || object.is(Kind::Scope) ||
                         object.is_record("jit") || object.is_record("autotune") || object.is_record("heuristics"));
}

Object cache(Call& call) {
  if (!call[0].is(Kind::Function) || call[0].cell->is_jit) call.refuse(0, "a plain function");
  Cell cached = *call[0].cell;
  cached.memo = call.evaluator.dict().cell;
  return call.evaluator.make(Kind::Function, std::move(cached));
}

/// Of a function's parameters it has only the names.
Object signature(Call& call) {
  Evaluator& evaluator = call.evaluator;
  if (!call[0].is(Kind::Native) || !call[0].text().starts_with("triton.")) call.refuse(0, "a function of Triton");
  const Object parameters = evaluator.dict();
  const Object unknown = evaluator.unknown(evaluator.mistake("only the names of parameters are known").what());
  for (std::string_view rest = call[0].cell->native->formals; !rest.empty();) {
    evaluator.put(parameters, evaluator.string(std::string(rest.substr(0, rest.find_first_of("=,")))), unknown);
    rest.remove_prefix(std::min(rest.find(", "), rest.size() - 2) + 2);
  }
  return evaluator.record("signature", {{"parameters", parameters}});
}

std::optional<Object> find_entry(Call& call) {
  return call.evaluator.find_for_certain(*call[0].cell->closure, call.word(1));
}

Object update_entries(Call& call) {
  Evaluator& evaluator = call.evaluator;
  const Object entries =
      fold(evaluator, Operator::Or, call.has(1) ? call[1] : evaluator.dict(), evaluator.dict(call.keywords));
  for (int i = 0; i < count(entries.items()); ++i) evaluator.set_item(call[0], entries.keys()[i], entries.items()[i]);
  return {};
}

Object set_default(Call& call) {
  if (const std::optional<Object> value = find_entry(call)) return *value;
  call.evaluator.set_item(call[0], call[1], call[2]);
  return call[2];
}

Object pop_entry(Call& call) {
  return find_entry(call) || call.rest.empty() ? call.evaluator.remove_item(call[0], call[1]) : call.rest[0];
}

Object call_method(Call& call) { return call.evaluator.call(call[0], {call.rest, call.keywords}); }

}  // namespace

void add_python_namespaces(Natives& table) {
  table.insert({
      {"getattr", {"object, name, *default", getattr}},
      {"hasattr", {"object, name", [](Call& call) { return Object::of_bool(find_if_present(call).has_value()); }}},
      {"setattr", {"object, name, value", setattr, 0, true}},
      {"callable", {"object", callable}},
      {"globals", {"", [](Call& call) -> Object { call.evaluator.fail("globals() cannot be called here"); }}},
      {"classmethod",
       {"function",
        [](Call& call) {
          return call.evaluator.record("classmethod", {{"__func__", call[0]}});
        }}},
      {"method:call", {"__func__, *rest, **", call_method, 0, true}},
      {"functools.cache", {"function", cache}},
      {"inspect.signature", {"function", signature}},
      {"__environ__", {"", [](Call& call) { return call.evaluator.namespace_of(call.evaluator.environment()); }}},
      {"namespace:get", {"self, key, default=", [](Call& call) { return find_entry(call).value_or(call[2]); }}},
      {"namespace:setdefault", {"self, key, default=", set_default}},
      {"namespace:pop", {"self, key, *default", pop_entry}},
      {"namespace:update", {"self, other=, **", update_entries}},
  });
}

}  // namespace tw::triton
